"""Runs the manual's measuring commands on tiny simulated stand-ins, so that they keep working.

`make benchmarks-check` runs this. No figure is judged here.
"""

import json
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

import bulkrna
from tests.patients import simulated_patients

ROOT = Path(__file__).resolve().parents[1]
COHORTS = ("age_blood", "age_tcga_large", "age_tcga_paired", "ibd_rectum", "tb_blood")
HAS_PEERS = all(map(find_spec, ("geneicl", "performer_pytorch", "torch_geometric")))
# Appended to a command that holds the key.
SHORTENED = {
    "ablation.py": "--data cohorts --cohorts age_blood",
    "archs4.py": "--n-samples 200 --n-aged 20",
    "bulkformer.py": "--genes 200 --width 64 --blocks 3 --layers 1",
    "bulkformer_imputation.py": "--data cohorts/age_blood.h5ad",
    "bundled.py": "" if HAS_PEERS else "--methods tabpfn pca_tabpfn tabflex",
    "clinical.py": "--data cohorts --parts ordinal --only age_blood",
    "cohorts.py": "--cohorts cohorts --only age_blood",
    "leaks.py": "--cohorts cohorts --methods ridge --seeds 1",
    "leaks.py margin": "--cases age_blood",
    "encoders.py": "--cohorts cohorts --only age_blood --objectives mgm --labels 20",
    "learning_curves.py": "--data cohorts --cohorts age_blood",
    "noise.py": "--runs 2 --weak-runs 0 --methods ridge",
    "other_labels.py": "--data cohorts --parts tissues --peers ridge",
    "panels.py": "--cohorts cohorts --only age_blood",
    "new_study.py": "--cohorts cohorts --only age_blood,tb_blood --method ridge",
    "peers.py": "--data cohorts --cohorts ibd_rectum" + " --peers elastic_net xgboost" * (not HAS_PEERS),
    "predictor.py": "--cohorts cohorts --method ridge",
    "pretrain.py": "--genes 50 --steps 2 --epochs 2",
    "read.py": "--n-samples 20 --n-genes 300 --repeats 1",
    "report_time.py": "--samples 40 --genes 100 --targets 2",
    "scale.py": "--samples 100 --genes 50 --folds 1",
    "streaming.py": "--thousands 1 --genes 20",
    "survival.py": "--data cohorts/survival",
    "tabflex.py": "--rows 1000 2000 --columns 30",
    "timings.py": "--samples 40 --genes 400 --only simulate prepare ridge",
    "wide.py": "--data cohorts --cohorts age_blood tb_blood",
    "configs/paper/": "--folds 2 --methods tabpfn,ridge,tabpfn_by_tissue",
}


def commands(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    return re.findall(
        r"(?m)(?:^|`)(python benchmarks/[^`\n]*|(?:python|bulkrna) [^`\n]*\.\./shared[^`\n]*)", text
    )


@pytest.fixture
def stand_ins(tmp_path):
    (folder := tmp_path / "cohorts").mkdir()
    for seed, name in enumerate(COHORTS):
        adata = bulkrna.simulate(120, 40, n_studies=2, seed=seed)
        adata.obs = adata.obs.assign(fold=pd.factorize(adata.obs["donor"])[0] % 2, lab=adata.obs["study"])
        adata.uns["target"] = "age" if name.startswith("age") else "diagnosis"
        adata.write_h5ad(folder / f"{name}.h5ad")
    scores = pd.DataFrame(
        {"cohort": COHORTS, "peer": "ridge", "r2": 0.5, "auroc": 0.5, "balanced_accuracy": 0.5}
    )
    scores.to_csv(folder / "peers.tsv", sep="\t", index=False)
    (folder / "wide").symlink_to(".")
    scores[["cohort"]].assign(lasso_10=0.5).to_csv(folder / "panels.tsv", sep="\t", index=False)
    write_survival_stand_ins(folder / "survival")
    return tmp_path


def write_survival_stand_ins(folder):
    folder.mkdir()
    patients = simulated_patients(200, 40)
    donor_n = pd.factorize(patients.obs["donor"])[0]
    patients.obs = patients.obs.rename(columns={"months": "time", "status": "event"}).assign(fold=donor_n % 2)
    for name, chosen_n in {"a": donor_n % 4 < 2, "b": donor_n % 4 >= 2}.items():
        patients[chosen_n].copy().write_h5ad(folder / f"{name}.h5ad")
    peers = pd.DataFrame({"cohort": ["a", "a>b/own"], "peer": "ridge_cox", "cindex": 0.5})
    peers.to_csv(folder / "peers.tsv", sep="\t", index=False)


def batches():
    """The paper's commands build on each other. All others stand alone."""
    for page in sorted(ROOT.glob("docs/*.md")):
        if page.stem == "paper":
            yield commands(page)
        else:
            yield from ([line] for line in commands(page))


@pytest.mark.parametrize("lines", list(batches()), ids=lambda lines: lines[-1].removeprefix("python ")[:50])
def test_the_commands_run_and_each_benchmark_ends_with_a_line_of_json(lines, stand_ins):
    for line in lines:
        if "bulkformer.py" in line and not HAS_PEERS:
            continue
        line = line.replace("../shared/", "").replace("*.h5ad", "ibd_rectum.h5ad")
        program, *arguments = shlex.split(line, comments=True)
        arguments[:1] = [ROOT / arguments[0]] if program == "python" else ["-m", program, arguments[0]]
        arguments += [word for key, extra in SHORTENED.items() if key in line for word in extra.split()]
        done = subprocess.run([sys.executable, *arguments], cwd=stand_ins, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        if "benchmarks/" in line:
            assert json.loads(done.stdout.splitlines()[-1])
