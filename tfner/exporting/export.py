"""Adds a version to a folder that TF Serving watches."""

import contextlib
import json
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tfner.client.protocol import redaction_request, request_for
from tfner.core.files import PathLike
from tfner.core.messages import UserError, counted, log, warn_ignored
from tfner.core.model_folder import read_model
from tfner.core.outputs import check_is_folder_or_new, output_folder
from tfner.core.scratch import scratch_folder
from tfner.corpus.records import Record, entity_keys, text_records
from tfner.exporting import deployment, sample_texts
from tfner.exporting.deployment import DESCRIPTION
from tfner.exporting.verify import SessionTagger, check_equal, check_mostly_equal, check_redacts_alike
from tfner.rules.definitions import RuleSource, read_rules
from tfner.tagging.base import RedactionOptions, refusal_reason
from tfner.tagging.tagger import Tagger, open_tagger, stored_precision

_MAX_REPEATED = 100  # The texts of a check that are also redacted and forced, as each runs the network again.
_FORCING_BIAS = -50.0  # On O, in units of the temperature.


def export(
    model_dir: PathLike,
    *,
    export_dir: PathLike,
    check: Iterable[str | Record] = (),
    rules: RuleSource | None = None,
    precision: str = "auto",
    xla: bool = False,
) -> Path:
    """Exports a model as the next version in `export_dir`, and returns that version's folder.

    The version appears whole, and only after a fresh process has loaded it and found the model's entities.

        >>> tfner.export("model", export_dir="served")
        PosixPath('served/1')

    Args:
        model_dir: A trained model.
        export_dir: A new or empty folder, or one with earlier exports.
        check: Texts to compare the two on, besides the made-up ones. They are not stored.
        rules: Terms and patterns to apply besides the model's own: a file, or a list of dicts.
        precision: A transformer's arithmetic, "float32" or "int8". In int8, the export takes a quarter of the space.
        xla: Whether to keep the decoder compiled, for a server that allows XLA.
    """
    target = Path(export_dir)
    _check_destination(target)
    if xla:
        deployment.check_allows_xla(target)
    user_texts = list(text_records(check, "check"))
    files = read_model(Path(model_dir))
    added_rules = read_rules(rules)
    if precision == "bfloat16":
        warn_ignored("precision", "bfloat16 is 1,000 times slower on many CPUs that could serve the export. Try int8")
        precision = "auto"
    tagger = open_tagger(files, precision, added_rules)
    tagger.warns_of_unread = False  # The made-up texts have several scripts.
    from tfner.core.private_apis import is_tpu_build  # It imports TensorFlow.

    if xla and is_tpu_build():
        raise UserError("--xla: tensorflow-tpu cannot compile for a CPU. Export with the ordinary build of TensorFlow.")
    if len(tagger.rules.terms):
        log.info(
            f"The export holds hashes of {counted(len(tagger.rules.terms), 'term')}. They list no term, but whoever "
            "has the export or can call the server can test whether a name is among them."
        )
    description = {"types": tagger.types, "weights": files.manifest["files"]["weights"], "xla": xla}
    description["encoder"] = files.encoder_name
    words = [*tagger.types, *files.vocabulary.get("tuned", ())[:2000], *" ".join(sample_texts.SENTENCES).split()]
    raw, tokenised = sample_texts.raw_and_tokenised(sample_texts.texts_to_check(words), tagger.word_pattern)
    tagger.network.encoder.prepare_export()
    if tagger.precision != stored_precision(files):
        _report_agreement(tagger, open_tagger(files, rules=added_rules), user_texts, raw)
    del files  # The tagger has its own copy of the weights.

    with output_folder(target), scratch_folder(target) as scratch:  # The server reads only numbered folders.
        draft = scratch / "version"
        _write(tagger, draft, description, xla=xla)
        _compare(tagger, draft, [*raw, *tokenised, *user_texts])
        version = _publish(draft, target)
    deployment.write_missing(target, xla=xla)
    return version


def _check_destination(target: Path) -> None:
    check_is_folder_or_new(target, "--export_dir")
    if (target / DESCRIPTION).is_file():
        raise UserError(f"--export_dir: {target} is one version of an export. Name the folder above it.")
    names = {path.name for path in target.glob("*") if not path.name.startswith(".")}
    is_emptied = names - {deployment.MODELS} == {deployment.COMPOSE, deployment.BATCHING}
    if names and not is_emptied and not any(target.glob(f"*/{DESCRIPTION}")):
        raise UserError(f"--export_dir: {target} holds files and no export of tfner's. Name a new or empty folder.")


def _report_agreement(tagger: Tagger, exact: Tagger, user_texts: Sequence[Record], made_up: Sequence[Record]) -> None:
    records = [record for record in user_texts or made_up if not refusal_reason(record)]
    exact.warns_of_unread = False
    ours, theirs = (entity_keys(side.tag_records(records)) for side in (tagger, exact))
    texts = counted(len(records), "text") if user_texts else "made-up texts"
    log.info(
        f"On {texts}, {tagger.precision} finds {len(ours & theirs):,} of the "
        f"{counted(len(theirs), 'entity', 'entities')} that float32 finds, and {counted(len(ours - theirs), 'other')}."
        + ("" if user_texts else " To measure this on your own texts, add --check.")
    )


def _write(tagger: Tagger, path: Path, description: dict[str, Any], *, xla: bool) -> None:
    from tfner.exporting import saved_model
    from tfner.models.precision import is_native

    saved_model.write_saved_model(tagger, path, xla=xla)
    samples = sample_texts.raw_and_tokenised(sample_texts.SENTENCES, tagger.word_pattern)
    saved_model.write_warmup([*map(request_for, samples), redaction_request(RedactionOptions(), samples[0])], path)
    needs_avx2 = tagger.precision == "int8" and is_native("int8")
    arithmetic = {"precision": tagger.precision, "instructions": "AVX2" if needs_avx2 else None}
    (path / DESCRIPTION).write_text(json.dumps(description | arithmetic) + "\n", encoding="utf-8")


def _compare(tagger: Tagger, path: Path, records: Sequence[Record]) -> None:
    from tfner.models.precision import full_float32

    to_redact = [record for record in records if record.tokens is None][:_MAX_REPEATED]
    is_quantised = tagger.precision != "float32"
    with contextlib.closing(SessionTagger(path)) as session, full_float32():
        expected = list(tagger.tag_records(records))
        redacted = list(tagger.redact_records(to_redact, style="pseudonym"))
        try:
            tagged = list(session.tag_records(records))
            check_equal(expected, tagged, is_quantised=is_quantised)
            served = list(session.redact_records(to_redact, style="pseudonym"))
            check_redacts_alike(to_redact, redacted, served, is_quantised=is_quantised)
            forced = _compare_forced(tagger, session, records[:_MAX_REPEATED], is_quantised=is_quantised)
        except UserError as error:
            raise UserError(f"{error} No version was added.") from None
    entities = len(entity_keys(expected) ^ entity_keys(tagged))
    texts = sum(map(operator.ne, redacted, served))
    if entities or texts:
        differences = f"{counted(entities, 'doubtful entity', 'doubtful entities')} and {counted(texts, 'redaction')}"
        log.warning(f"Quantisation makes the export differ from the model in {differences}.")
    found = counted(len(entity_keys(expected)), "entity", "entities")
    log.info(
        f"In a fresh process, the export tags {counted(len(records), 'text')} as the model does "
        f"({found}, and {forced:,} with O ruled out)."
    )


def _compare_forced(tagger: Tagger, session: SessionTagger, records: Sequence[Record], *, is_quantised: bool) -> int:
    """Compares both sides with O ruled out, since a model may find nothing in the texts. Counts the equal entities."""
    tagger.outside_bias = _FORCING_BIAS * tagger.temperature
    session.set_outside_bias(tagger.outside_bias)
    sides = [list(side.tag_records(records)) for side in (tagger, session)]
    return check_mostly_equal(*sides, is_quantised=is_quantised)


def _publish(draft: Path, target: Path) -> Path:
    """Renames the draft to the next version. If another export takes that number first, it tries the next."""
    while True:
        version = target / str(deployment.next_version(target))
        try:
            return draft.rename(version)
        except OSError:
            if not version.exists():
                raise
