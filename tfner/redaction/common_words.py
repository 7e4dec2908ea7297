"""English words that are part of many names, and so do not point to any one of them. They are in lower case.

In another language such words count as distinctive, which hides more and never less.
"""

# These are never hidden as a repeat of part of a name.
GENERIC = """
a an and as at be but by for from he her here him his i if in into is it its me my no not of off on or our out over per
she so than that the their them then there they this to up us was we who with yes you your dear hello hi thanks regards
bin da de del della den der des dos el ibn la las les los und van von
mr mrs ms miss mx dr prof professor sir dame lady lord judge justice president minister officer director manager jr sr
agency association authority bank board branch bureau center centre chamber church city clinic club co college
commission committee company consulting corp corporation council county court courts department district division energy
federal foundation fund general global gmbh government group health holding holdings hospital hotel house inc industries
institute insurance international law legal limited llc llp logistics ltd media medical ministry national network office
partners party plc police prison public regional republic savings school security service services society software
solutions state states supreme systems team tech technologies technology trading tribunal trust union united university
administrative appeal appeals assize central civil constitutional criminal european high human martial military rights
apartment apt ave avenue boulevard box building close court crescent dr drive east flat floor level new old
place po rd road room south square st street suite unit way
january february march july september october november december feb mar apr jun jul aug sep sept oct nov dec
monday tuesday wednesday thursday friday saturday sunday today tomorrow yesterday am pm day days month months week year
years one two three four five six seven eight nine ten first second third
account admin application case com contact customer edu email gov http https id info invoice mail net number order org
phone ref root sales support ticket user www
""".split()  # noqa: SIM905

# These are names too, and are hidden as repeats where they have a capital.
ALSO_NAMES = """
al das di du jan lane le
amber angel apple april art august baker banks bar bath bay bell berry best bill bird black blue bob book booth bridge
bright brook brown bush butler can carol carpenter castle chance chase cloud cook cross crystal daisy dawn day dean do
drew duke earl faith farmer field fields fisher ford forest fox frank free garden gene gold good grace grant gray green
grey guy hall harbor harbour hart hill holly hope hunt hunter ivy jack jade joy june key king knight lake law lee light
lily line little long love low major man mark market marsh mason max may mill mills moon nice north page park parks pat
pearl penny port porter post power price ray read reading red reed rice rich ridge river rob rock rose ruby sky small
smart snow so spring star steel stone strong sue summer sun swift valley view walker wall ward water wells west white
will winter wise wolf wood woods young
""".split()  # noqa: SIM905
