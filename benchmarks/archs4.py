"""Measure the memory of `bulkrna archs4` on a simulated file with ARCHS4's layout and dimensions.

Every sample has metadata, but only those with an age have counts stored, which keeps the file small.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import h5py
import numpy as np

N_GENES, CHUNK = 67_186, 2000


def write_file(path: Path, n_samples: int, n_aged: int) -> None:
    rng = np.random.default_rng(0)
    aged = set(rng.choice(n_samples, n_aged, replace=False).tolist())
    filler = "cell type: CD4+ T cell,treatment: none,disease state: healthy control,library: poly(A) selected"
    fields = {
        "geo_accession": lambda n: f"GSM{n}",
        "series_id": lambda n: f"GSE{n // 30}",
        "title": lambda n: f"Simulated sample {n}, replicate 1",
        "source_name_ch1": lambda n: "peripheral blood",
        "characteristics_ch1": lambda n: f"tissue: blood,id: {n},{filler}" + f",age: {n % 90}" * (n in aged),
    }
    chunks = [zlib.compress(rng.poisson(rng.lognormal(-1, 3, CHUNK)).astype(np.uint32)) for _ in range(50)]
    with h5py.File(path, "w") as file:
        file["meta/genes/ensembl_gene"] = [f"ENSG{number:011d}" for number in range(N_GENES)]
        file["meta/genes/symbol"] = [f"G{number}" for number in range(N_GENES)]
        file["meta/samples/singlecellprobability"] = np.zeros(n_samples)
        for name, text in fields.items():
            dataset = file.create_dataset(f"meta/samples/{name}", (n_samples,), h5py.string_dtype())
            for start in range(0, n_samples, 10_000):
                dataset[start : start + 10_000] = [
                    text(n) for n in range(start, min(start + 10_000, n_samples))
                ]
        shape = (N_GENES, n_samples)
        counts = file.create_dataset(
            "data/expression", shape, np.uint32, chunks=(CHUNK, 1), compression="gzip"
        )
        for sample in sorted(aged):
            for gene in range(0, N_GENES, CHUNK):
                counts.id.write_direct_chunk((gene, sample), chunks[(gene // CHUNK + sample) % len(chunks)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n-samples", type=int, default=1_000_000)
    parser.add_argument("--n-aged", type=int, default=10_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder) / "human_gene.h5", Path(folder) / "age.h5ad"
        write_file(source, args.n_samples, args.n_aged)
        start = time.perf_counter()
        command = "import sys; from bulkrna.commands import main; sys.exit(main())"
        subprocess.run([sys.executable, "-c", command, "archs4", source, "--out", out], check=True)
        seconds, out_bytes = time.perf_counter() - start, out.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    figures = {"samples": args.n_samples, "kept": args.n_aged, "seconds": round(seconds, 1)}
    print(json.dumps(figures | {"peak_gb": round(peak / 1e9, 2), "output_gb": round(out_bytes / 1e9, 2)}))


if __name__ == "__main__":
    main()
