"""One name for each tissue, however submitters spelled it."""

import re

_FILLER = re.compile(
    r"\b(human|homo sapiens|adult|normal|healthy|fresh|frozen|post ?morte[mn]"
    r"|tissues?|biopsy|biopsies|samples?)\b"
)
_WORDS = {
    "tumour": "tumor",
    "oesophagus": "esophagus",
    "colonic": "colon",
    "ileal": "ileum",
    "rectal": "rectum",
}
# Spellings only: a tumour, a region or a sorted cell type is not its organ.
_SYNONYMS = {
    "blood": "whole blood|peripheral blood|peripheral whole blood|whole peripheral blood|venous blood|wb",
    "pbmc": r"pbmcs|(peripheral )?blood mononuclear cells?( pbmcs?)?|peripheral mononuclear cells?",
    "skeletal muscle": "muscle skeletal|skeletal muscles",
    "vastus lateralis": "(skeletal )?muscle vastus lateralis|vastus lateralis (skeletal )?muscle",
    "adipose": "fat",
    "subcutaneous adipose": "subcutaneous fat|adipose subcutaneous",
    "bone marrow": "bm|bonemarrow|whole bone marrow",
    "brain": "whole brain",
    "dorsolateral prefrontal cortex": "dlpfc|dorsolateral prefrontal cortex dlpfc",
    "prefrontal cortex": "pfc|pre frontal cortex",
    "pancreatic islet": "(pancreatic |pancreas )?islets?( of langerhans)?",
    "skin": "whole skin|skin punch",
    "testis": "testes|testicle",
    "ovary": "ovaries",
}
_PLURALS = re.compile(r"\b(lung|kidney|tonsil|node|fibroblast|platelet|tumor|cell|muscle|\w+cyte)s\b")


def merge_tissue(written: str) -> str:
    """Return the name that a tissue's spellings share.

    Example:
        >>> {merge_tissue(name) for name in ("Whole_Blood", "human peripheral blood", "blood samples")}
        {'blood'}
    """
    # Plus and minus mark sorted cells, as in CD4+ and CD4-.
    words = re.findall(r"[^\W_]+(?:\+|-(?!\w))?", written.lower())
    name = " ".join(_FILLER.sub("", " ".join(_WORDS.get(word, word) for word in words)).split())
    name = _PLURALS.sub(r"\1", name) or " ".join(words) or written
    return next((merged for merged, spellings in _SYNONYMS.items() if re.fullmatch(spellings, name)), name)
