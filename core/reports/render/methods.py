"""The methods paragraph. It states only what the figures beside it used."""

from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version

from blindpane.core.base.text import count
from blindpane.core.reports.render import group_sections, question_sections, statement_sections
from blindpane.core.reports.render.estimate_sections import draw_method
from blindpane.core.reports.render.outline import Figures, Outline
from blindpane.core.stats.differences import RESAMPLES
from blindpane.core.stats.jackknife import FEWEST_CLUSTERS
from blindpane.core.study.agent_messages import WEAKER_BLINDING

_KINDS = {
    "human": ("person", "people"),
    "model": ("model", "models"),
    "scripted": ("scripted reviewer", "scripted reviewers"),
}
_VIEWS = {
    "source": "reviewers saw the task and the evidence, and locked a finding on each claim before "
    "the producer's report was revealed",
    "joint": "reviewers saw the task, the evidence and the producer's report together",
    "summary": "reviewers saw only the task and the producer's report",
}


def methods(outline: Outline) -> str:
    figures = outline.figures
    is_study = figures["source"] == "study"
    sentences = [f"The data comprise {outline.extent()}."]
    if is_study:
        sentences = list(_design(outline))
    if any(condition["agreement"]["pairable_claims"] for condition in outline.conditions.values()):
        sizes = sorted({len(c["agreement"]["labels"]) for c in outline.conditions.values()})
        over = "the offered" if figures.get("masked") else " or ".join(map(str, sizes))
        sentences.append(
            "Agreement is given as the mean share of agreeing reviewer pairs, nominal "
            f"Krippendorff's alpha, Gwet's AC1 (over {over} categories) "
            "and pairwise Cohen's kappa, with 95% intervals from a leave-one-cluster-out jackknife "
            f"and a t quantile, withheld under {FEWEST_CLUSTERS} clusters or at zero width."
        )
    sentences.append("A cluster is one case, unless cases declare a cluster that they share.")
    if is_study:
        sentences += [*_analysis(outline), *draw_method(figures), *group_sections.method(figures)]
        if statement_sections.has_findings(figures):
            sentences.append(statement_sections.METHOD)
        sentences += question_sections.method(figures)
    else:
        sentences += _of_labels(figures)
    left_out: Counter[str] = Counter()
    for part in figures["left_out"]:
        left_out[part["reason"]] += part["count"]
    if left_out:
        listed = "; ".join(f"{reason}: {n:,}" for reason, n in left_out.items())
        total = count(left_out.total(), "locked review" if is_study else "row")
        sentences.append(f"The analysis leaves out {total} ({listed}).")
    sentences.append(
        f"Figures were computed with blindpane {version('blindpane')} "
        f"from inputs with the digest {figures['inputs']['digest'][:16]}."
    )
    return " ".join(sentences)


def _design(outline: Outline) -> Iterator[str]:
    figures, kinds = outline.figures, Counter(outline.kinds.values())
    who = " and ".join(count(kinds[kind], *nouns) for kind, nouns in _KINDS.items() if kinds[kind])
    yield (
        f"The study has {count(figures['cases'], 'case')} in "
        f"{count(figures['clusters'], 'cluster')}, with {count(figures['claims'], 'claim')}; "
        + (f"{who} gave {count(outline.findings, 'finding')}." if who else "none is reviewed yet.")
    )
    yield from written_claims(figures)
    for view in dict.fromkeys(design["view"] for design in outline.designs):
        yield f"In the {view} view, {_VIEWS[view]}."
    if figures["show_messages"]:
        yield f"The blinding was of the weaker kind: {WEAKER_BLINDING}."
    if outline.designs:
        yield (
            "A finding is verified, contradicted or unresolved"
            + (", the last only where the condition allowed it." if outline.two_answers else ".")
        )
    if outline.several:
        is_pooled = any(row["pooled"] for row in figures["comparisons"])
        pooled = "pooled only in the comparisons that say so" if is_pooled else "never pooled"
        yield f"Its {len(figures['conditions'])} conditions are analysed apart, and {pooled}."
    for part in ("guidelines", "prompts"):
        mixed = figures["instructions"][part]["mixed"]
        if mixed:
            yield f"Findings were made under more than one version of the {part}."
        elif mixed is None:
            yield f"Not every finding records the {part} that it was made under."
    if freeze := figures["freeze"]:
        yield (
            f"Cases, key, prompts, conditions and comparisons were frozen "
            f"{'before any review' if freeze['before_any_review'] else 'after reviewing had begun'}"
            f" (digest {freeze['digest'][:16]}), "
            + (
                f"but {'; '.join(freeze['changes'])}."
                if freeze["changes"]
                else "and are unchanged."
            )
        )


def written_claims(figures: Figures) -> Iterator[str]:
    how = {
        "model": "model-written, from the task and the acceptance rule alone",
        "scripted": "written by a script, from the task and the acceptance rule alone",
        "task list": "the items of the task's own list",
    }
    for writer, cases in sorted(figures["written_claims"].items()):
        yield f"The claims of {count(cases, 'case')} are {how[writer]}."
    if figures["written_claims"] and figures["success_claims"]["key"]:
        yield "There, a reward in the key is set against the run as a whole."


def _analysis(outline: Outline) -> Iterator[str]:
    figures = outline.figures
    basis = figures["success_claims"]["final_labels"]["basis"]
    if outline.findings:
        yield (
            f"Final labels rest on one finding for {count(basis['single'], 'claim')}, unanimous "
            f"findings for {basis['unanimous']:,} and an adjudicator's ruling for "
            f"{basis['ruling']:,}; {basis['disputed']:,} remain disputed and "
            f"{basis['unreviewed']:,} unreviewed, and no majority vote was taken."
        )
    if used := sorted({r["against"] for _, r in outline.reviewers() if r["against"]}):
        yield (
            f"Reviewers are scored against the {' or the '.join(used)}, with unresolved as the "
            "right answer where the view cannot decide a claim; false acceptance is out of "
            "contradicted claims, false rejection out of verified ones, and unsupported "
            "confirmation out of undecidable ones."
        )
    yield (
        "Rates have 95% Wilson intervals on an effective sample size, p(1−p) over the "
        "cluster-robust variance, held between the numbers of clusters and of observations."
    )
    if tested := [row for row in figures["comparisons"] if row["p"] is not None]:
        yield _comparisons(tested, outline.frozen_beforehand)
    evidence = figures["evidence"]
    yield f"The files support evidence level {evidence['level']} ({evidence['meaning']})."


def _of_labels(figures: Figures) -> Iterator[str]:
    if merged := [f"“{label}” as “{kept}”" for label, kept in figures["merged"].items()]:
        yield f"Labels were merged, counting {', '.join(merged)}."
    if figures["inputs"]["key"]:
        yield "Labels are scored against the file's key, with 95% Wilson intervals over clusters."
    if tested := [row for row in figures["comparisons"] if row["p"] is not None]:
        yield _comparisons(tested, frozen=False)


def _comparisons(tested: list[Figures], frozen: bool) -> str:
    names = {
        "sign": "an exact sign test over clusters where claims are paired",
        "permutation": "a permutation test over cases where a reviewer met different ones",
    }
    tests = " and ".join(
        words for test, words in names.items() if any(r["test"] == test for r in tested)
    )
    declared = sum(not row["exploratory"] for row in tested)
    late = "" if frozen else " (not frozen beforehand)"
    sides = {
        "conditions": "conditions are compared within each reviewer",
        "reviewers": "reviewers are compared on the claims that both judged",
    }
    compared = " and ".join(sides[each] for each in sorted({row["between"] for row in tested}))
    return (
        f"{compared.capitalize()}, with a seeded percentile bootstrap over "
        f"clusters ({RESAMPLES:,} resamples) and {tests}; "
        + (
            f"Benjamini-Hochberg q-values cover the {count(declared, 'declared test')}{late}, and "
            "any other is exploratory."
            if declared
            else "all comparisons are exploratory."
        )
    )
