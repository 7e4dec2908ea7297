"""The same two made-up records in every format that has them both."""

import io
import json
import zipfile

TEXTS = ["😀 Mira visits Port Velm", "nobody left"]
FOUND = [[("Mira", "PER"), ("Port Velm", "LOC")], []]
WORDS = [[("😀", "O"), ("Mira", "B-PER"), ("visits", "O"), ("Port", "B-LOC"), ("Velm", "I-LOC")]]
WORDS += [[("nobody", "O"), ("left", "O")]]
SPANS = [[(2, 6, "PER"), (14, 23, "LOC")], []]


def jsonl(*objects):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in objects)


def save(root, files):
    root.mkdir(exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def each(make):
    return [make(number, text, spans) for number, (text, spans) in enumerate(zip(TEXTS, SPANS, strict=True))]


def values(text, spans):
    return [{"start": start, "end": end, "text": text[start:end], "labels": [label]} for start, end, label in spans]


def annotation(text, spans, **others):
    return {"result": [{"type": "labels", "value": value} for value in values(text, spans)], **others}


def conllu(cells):
    rows = (
        "# sent_id = 1\n1-2\tboth" + "\t_" * len(cells("O")) + "\n"
        + "".join("\t".join([str(number), word, *cells(tag)]) + "\n" for number, (word, tag) in enumerate(row, 1))
        for row in WORDS
    )  # fmt: skip
    return "\n".join(rows)


DOCCANO = each(lambda n, text, spans: {"id": n, "text": text, "label": [[s + 1, e + 1, k] for s, e, k in spans]})
TASKS = each(
    lambda n, text, spans: {"id": n, "data": {"body": text, "by": "x"}, "annotations": [annotation(text, spans)]}
)
_SYNTAX = ["_", "NOUN", "_", "Case=Nom", "0", "root", "_"]
FILES = {
    "doccano": jsonl(*DOCCANO),
    "doccano, old": jsonl(*({"data": row["text"], "label": row["label"]} for row in DOCCANO)),
    "doccano, relations": jsonl(
        *(
            {
                "text": row["text"],
                "entities": [{"label": k, "start_offset": s, "end_offset": e} for s, e, k in row["label"][::-1]],
            }
            for row in DOCCANO
        )
    ),
    "doccano, in code points": jsonl(*each(lambda _, text, spans: {"text": text, "entities": spans})),
    "doccano, through a table": jsonl(*DOCCANO).replace("[3, 7,", '[3.0, "7",'),
    "doccano, zip": zipped(
        {
            "ann.jsonl": jsonl(*DOCCANO),
            "bo.jsonl": jsonl(*(row | {"label": []} for row in DOCCANO)),
            "__MACOSX/._a.jsonl": "\0",
        }
    ),
    "label studio": json.dumps(TASKS, indent=1),
    "label studio, one line": json.dumps(TASKS),
    "label studio, min": json.dumps(
        each(
            lambda n, text, spans: (
                {"id": n, "text": text, "annotation_id": n + 1} | ({"ner": values(text, spans)} if spans else {})
            )
        )
    ),
    "prodigy": jsonl(
        *each(
            lambda _, text, spans: {
                "text": text,
                "spans": [{"start": s, "end": e, "label": k} for s, e, k in spans],
                "answer": "accept",
            }
        )
    ),
    "hugging face": jsonl(
        *({"tokens": [word for word, _ in row], "ner_tags": [tag for _, tag in row]} for row in WORDS)
    ),
    "csv": "Sentence #,Word,POS,Tag\n"
    + "".join(
        f"{f'Sentence: {n}' if not i else ''},{word},NN,{tag}\n"
        for n, row in enumerate(WORDS)
        for i, (word, tag) in enumerate(row)
    ),
    "csv, filled": "My data\nsep=;\nsentence_id;words;labels\n"
    + "".join(f'{9 + n};"{word}";{tag}\n;;\n' for n, row in enumerate(WORDS) for word, tag in row),
    "csv, numbered": ",word,tag\n"
    + "".join(f"{i},{word},{tag}\n" for row in WORDS for i, (word, tag) in enumerate(row)),
    "conllu, column": conllu(lambda tag: [*_SYNTAX, "_", tag.replace("O", "*", tag == "O")]),
    "conllu, misc": conllu(lambda tag: [*_SYNTAX, "_" if tag == "O" else f"NER={tag}|SpaceAfter=No"]),
    "multiwoz": json.dumps(
        [
            {
                "dialogue_id": "d",
                "turns": each(
                    lambda _, text, spans: {
                        "utterance": text,
                        "frames": 2
                        * [
                            {
                                "slots": [
                                    {"slot": k, "start": s, "exclusive_end": e, "value": text[s:e].lower()}
                                    for s, e, k in spans
                                ]
                            }
                        ]
                        + [{"slots": [{"slot": "LOC", "copy_from": "PER"}]}],
                    }
                ),
            }
        ]
    ),
    "typed": "😀 [Mira](PER) visits [Port Velm](LOC)\n\nnobody left\n",
    "typed, bullets": "- 😀 [Mira](PER) visits [Port Velm](LOC)\n- nobody left\n",
    "entity csv": f"record,start,end,label,text\n2,,,,nobody left\n1,14,23,LOC,\n1,2,6,PER,{TEXTS[0]}\n",
}
NOTE = '<?xml version="1.0"?>\n<deIdi2b2>\n<TEXT><![CDATA[{}]]></TEXT>\n<TAGS>\n{}</TAGS>\n</deIdi2b2>\n'
FOLDERS = {
    "brat": {
        "a.txt": TEXTS[0],
        "a.ann": "T2\tLOC 14 18;19 23\tPort Velm\nR1\tIn Arg1:T1 Arg2:T2\nT1\tPER 2 6\tMira\n#1\tNote T1\thm\n",
        "b.txt": TEXTS[1],
        "b.ann": "",
    },
    "i2b2": {
        f"{n}.xml": NOTE.format(
            text, "".join(f'<X start="{s}" end="{e}" text="{text[s:e]}" TYPE="{k}"/>\n' for s, e, k in spans)
        )
        for n, text, spans in each(lambda *parts: parts)
    },
    "label studio, a task a file": {f"{task['id']}.json": json.dumps(task, indent=1) for task in TASKS},
}


def objects(spans, start, end, label, to_end=lambda start, end: end):
    return [{start: first, end: to_end(first, last), label: kind} for first, last, kind in spans]


def inclusive(_, end):
    return end - 1


_PAIRS = each(lambda _, text, spans: [text, {"entities": spans}])
_IN_UTF16 = [(text, [(s + 1, e + 1, k) for s, e, k in spans]) for text, spans in zip(TEXTS, SPANS, strict=True)]
_WORD_SPANS = [[(1, 2, "PER"), (3, 5, "LOC")], []]
_MARKED = ["😀 [Mira](PER) visits [Port Velm](LOC)", TEXTS[1]]
SHAPED = {  # By the name of the format.
    "ner_annotator": json.dumps({"classes": ["PER"], "annotations": [*_PAIRS, None, ["\r", {"entities": []}]]}),
    "spacy": json.dumps(_PAIRS, indent=1),
    "spacy_python": "# My data\nTRAIN_DATA = [\n" + "".join(f"  {tuple(pair)},\n" for pair in _PAIRS) + "]\n",
    "presidio": jsonl(
        *each(lambda _, t, x: {"full_text": t, "spans": objects(x, "start_position", "end_position", "entity_type")})
    ),
    "dataturks": jsonl(
        *(
            {"content": t, "annotation": [{"label": [k], "points": [{"start": s, "end": e - 1}]} for s, e, k in x]}
            for t, x in _IN_UTF16
        )
    ),
    "azure": json.dumps(
        {
            "assets": {
                "utterances": [
                    {"text": t, "entities": objects(x, "offset", "length", "category", lambda s, e: e - s)}
                    for t, x in _IN_UTF16
                ]
            }
        }
    ),
    "luis": json.dumps(
        {
            "utterances": [
                {"text": t, "entities": objects(x, "startPos", "endPos", "entity", inclusive)} for t, x in _IN_UTF16
            ]
        }
    ),
    "rasa_json": json.dumps(
        {
            "rasa_nlu_data": {
                "common_examples": [
                    {"text": TEXTS[0], "entities": objects(SPANS[0], "start", "end", "entity")},
                    {"text": TEXTS[1]},
                ]
            }
        }
    ),
    "argilla": jsonl(
        *each(lambda _, t, x: {"text": t, "annotation": objects(x, "start", "end", "label"), "status": "Validated"})
    ),
    "ground_truth": jsonl(
        *each(
            lambda _, t, x: {
                "source": t,
                "job": {"annotations": {"entities": objects(x, "startOffset", "endOffset", "label")}},
            }
        )
    ),
    "snips": json.dumps(
        {
            "Visit": [
                {
                    "data": [
                        *({"text": "😀 "}, {"text": "Mira", "entity": "PER"}),
                        *({"text": " visits "}, {"text": "Port Velm", "entity": "LOC"}),
                    ]
                },
                {"data": [{"text": TEXTS[1]}]},
            ]
        }
    ),
    "cluener": jsonl(*each(lambda _, t, x: {"text": t, "label": {k: {t[s:e]: [[s, e - 1]]} for s, e, k in x}})),
    "gliner": jsonl(
        *each(lambda n, t, _: {"tokenized_text": t.split(), "ner": [[s, e - 1, k] for s, e, k in _WORD_SPANS[n]]})
    ),
    "w2ner": jsonl(
        *each(
            lambda n, t, _: {
                "sentence": t.split(),
                "ner": [{"index": list(range(s, e)), "type": k} for s, e, k in _WORD_SPANS[n]],
            }
        )
    ),
    "spans": jsonl(*each(lambda _, t, x: {"sentence": t, "mentions": objects(x, "begin", "end", "type")})),
    "word_spans": jsonl(
        *each(lambda n, t, _: {"tokens": t.split(), "entities": objects(_WORD_SPANS[n], "start", "end", "type")})
    ),
    "rasa": "nlu:\n- intent: a\n  examples: |\n" + "".join(f"    - {line}\n" for line in _MARKED),
    "inline_xml": f"😀 <PER>Mira</PER> visits <NE type='LOC'>Port Velm</NE>\n{TEXTS[1]}\n",
    "pubtator": "1|t|😀 Mira\n1|a|visits Port Velm\n1\t2\t6\tMira\tPER\n1\t14\t23\tPort Velm\tLOC\n\n2|t|nobody left\n",
    "webanno": "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Name|kind\n"
    + "".join(
        f"\n#Text={text}\n"
        + "".join(f"1-1\t0-1\t{word}\t{f'{tag[2:]}[{ord(tag[2])}]' if tag[2:] else '_'}\n" for word, tag in row)
        for text, row in zip(TEXTS, WORDS, strict=True)
    ),
}


def docbin():
    import spacy

    docs = spacy.tokens.DocBin()
    for words, tags in (map(list, zip(*row, strict=True)) for row in WORDS):
        docs.add(spacy.tokens.Doc(spacy.Vocab(), words, [True] * (len(words) - 1) + [False], ents=tags))
    return docs.to_bytes()
