"""On a loopback server, with files built to GEO's documented layouts."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anndata
import pytest

from bulkrna.commands import main
from bulkrna.reading.sources import downloads
from bulkrna.reading.sources.geo import series_url


def series_matrix(accessions, platforms=(), **fields):
    rows = [("geo_accession", accessions)]
    for name, cells in fields.items():
        is_field = name in ("title", "organism_ch1", "library_strategy")
        rows.append(
            (name, cells) if is_field else ("characteristics_ch1", [f"{name}: {cell}" for cell in cells])
        )
    lines = [f"!Sample_{name}\t" + "\t".join(f'"{cell}"' for cell in cells) for name, cells in rows]
    lines[:0] = [f'!Series_platform_id\t"{platform}"' for platform in platforms]
    return gzip.compress(
        "\n".join([*lines, "!series_matrix_table_begin", "!series_matrix_table_end\n"]).encode()
    )


BIOPSIES = ["MSCCR_reGRID_10_Biopsy_19", "MSCCR_reGRID_10_Biopsy_2", "MSCCR_reGRID_7_Biopsy_3"]
IBD_SHEET = "/geo/series/GSE193nnn/GSE193677/matrix/GSE193677_series_matrix.txt.gz"
IBD_COUNTS = "/geo/series/GSE193nnn/GSE193677/suppl/GSE193677_MSCCR_Biopsy_counts.txt.gz"
IBD = {
    IBD_SHEET: series_matrix(
        ["GSM1", "GSM2", "GSM3"],
        title=[f"{name}, CD participants,LeftColon NonI tissue" for name in BIOPSIES],
        ibd_disease=["CD", "CD", "Control"],
        regionre=["LeftColon", "Ileum", "Rectum"],
        typere=["NonI", "I", "NonI"],
        demographics_gender=["Male", "Male", "Female"],
        study_eligibility_age_at_endo=[44, 44, 60],
    ),
    IBD_COUNTS: gzip.compress(
        '"{2}" "{0}" "{1}"\n"ENSG00000000003" 3 1 2.5\n"ENSG00000000005" 30 10 20\n'.format(
            *BIOPSIES
        ).encode()
    ),
}
FOLDER = "/geo/series/GSE1nnn/GSE1234/matrix/"
NCBI_COUNTS = (
    "/geo/download/?type=rnaseq_counts&acc=GSE1234&format=file&file=GSE1234_raw_counts_GRCh38.p13_NCBI.tsv.gz"
)


@pytest.fixture
def server(monkeypatch):
    """Serves `files`: bytes, a status, or a list of them to give in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            answer = server.files.get(self.path, 404)
            answer = answer.pop(0) if isinstance(answer, list) else answer
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(b"" if isinstance(answer, int) else answer)

        def log_message(self, *_):
            pass

    monkeypatch.setattr(downloads, "_WAITS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = dict(IBD), []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(server, tmp_path, capsys):
    """Run the command, and return the cohort or else the error."""

    def fetch(series, *options):
        out, mirror = tmp_path / "out.h5ad", f"http://127.0.0.1:{server.server_port}"
        where = ["--out", str(out), "--cache", str(tmp_path / "cache"), "--mirror", mirror]
        failed = main(["fetch", series, *where, *options])
        return capsys.readouterr().err.splitlines()[-1] if failed else anndata.read_h5ad(out)

    return fetch


def test_the_ibd_cohort_is_joined_by_title_and_downloaded_once(fetch, server):
    adata = fetch("ibd")[BIOPSIES]
    assert adata.X.tolist() == [[1, 10], [2.5, 20], [3, 30]]
    assert adata.obs[["diagnosis", "patient", "site", "sex", "age"]].to_dict("list") == {
        "diagnosis": ["CD", "CD", "Control"],
        "patient": ["10", "10", "7"],
        "site": ["LeftColon", "Ileum", "Rectum"],
        "sex": ["male", "male", "female"],
        "age": [44, 44, 60],
    }
    assert (adata.uns["unit"], adata.uns["target"], adata.uns["group"]) == ("counts", "diagnosis", "patient")
    assert fetch("ibd").shape == (3, 2)
    assert server.asked == [IBD_SHEET, IBD_COUNTS]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"<!DOCTYPE html><title>Checking your browser</title>", "CAPTCHA"),
        (IBD[IBD_COUNTS][:-12], "cut short"),
        (IBD[IBD_COUNTS][:-8] + bytes(8), "damaged"),
        (b"", "nothing"),
        (429, "answered 429"),
    ],
    # gzip's bytes hold the time, and parallel workers must agree on the names.
    ids=["captcha", "cut_short", "damaged", "empty", "refused"],
)
def test_a_bad_download_is_never_cached(fetch, server, tmp_path, answer, message):
    server.files[IBD_COUNTS] = answer
    error = fetch("ibd")
    assert message in error and "--from" in error
    assert [path.name for path in tmp_path.rglob("*.*")] == ["GSE193677_series_matrix.txt.gz"]


def test_a_passing_failure_is_retried(fetch, server):
    server.files[IBD_COUNTS] = [429, b"<html>", IBD[IBD_COUNTS]]
    assert fetch("ibd").shape == (3, 2)


def test_files_fetched_by_hand_need_no_network(fetch, server, tmp_path):
    (tmp_path / "GSE193677_series_matrix.txt.gz").write_bytes(IBD[IBD_SHEET])
    (tmp_path / "GSE193677_MSCCR_Biopsy_counts.txt").write_bytes(gzip.decompress(IBD[IBD_COUNTS]))
    assert fetch("ibd", "--from", str(tmp_path)).shape == (3, 2)
    assert server.asked == []


def test_a_series_on_two_platforms_gets_ncbis_counts_by_symbol(fetch, server):
    names = [f"GSE1234-GPL{platform}_series_matrix.txt.gz" for platform in (1, 2)]
    server.files = {
        FOLDER: "".join(f'<a href="{name}">{name}</a>' for name in names).encode(),
        FOLDER + names[0]: series_matrix(["GSM1", "GSM9"], age=["45 yrs", "50 yrs"], sex=["F", "M"]),
        FOLDER + names[1]: series_matrix(["GSM2"], age=["6 months"]),
        NCBI_COUNTS: gzip.compress(b"GeneID\tGSM2\tGSM1\n7157\t1\t2\n999999999\t3\t4\n"),
    }
    adata = fetch("gse1234")
    assert adata.to_df().to_dict("index") == {
        "GSM2": {"TP53": 1, "999999999": 3},
        "GSM1": {"TP53": 2, "999999999": 4},
    }
    assert list(adata.obs["age_years"]) == [0.5, 45]


def serve_two_platforms(server, platforms):
    names = [f"GSE1234-GPL{number}_series_matrix.txt.gz" for number in (1, 2)]
    server.files = {
        FOLDER + name: series_matrix([f"GSM{at}"], platforms, age=[at]) for at, name in enumerate(names)
    }
    server.files[FOLDER] = " ".join(names).encode()
    server.files[NCBI_COUNTS] = gzip.compress(b"GeneID\tGSM0\tGSM1\n7157\t1\t2\n672\t3\t4\n")
    return names


@pytest.mark.parametrize(("answer", "message"), [(429, "answered 429"), (503, "503"), (b"<html>", "CAPTCHA")])
def test_a_busy_listing_is_retried_and_never_called_a_missing_series(fetch, server, answer, message):
    serve_two_platforms(server, [])
    server.files[FOLDER] = [answer] * 4 + [server.files[FOLDER]] + [answer] * 3
    assert message in fetch("GSE1234")
    assert list(fetch("GSE1234").obs["age"]) == [0, 1]
    assert list(fetch("GSE1234").obs["age"]) == [0, 1]  # from the cache, while the server is busy again


@pytest.mark.parametrize("platforms", [["GPL1", "GPL2"], []])
def test_one_platforms_file_by_hand_does_not_hide_the_other(fetch, server, tmp_path, platforms):
    first, second = serve_two_platforms(server, platforms)
    (tmp_path / first).write_bytes(server.files.pop(FOLDER + first))
    assert list(fetch("GSE1234", "--from", str(tmp_path)).obs["age"]) == [0, 1]
    assert server.asked == [FOLDER] * (not platforms) + [FOLDER + second, NCBI_COUNTS]


@pytest.mark.parametrize(
    ("organism", "strategy", "reason"),
    [
        ("Mus musculus", "RNA-Seq", "Mus musculus"),
        ("Homo sapiens", "ChIP-Seq", "not RNA-seq"),
        ("Homo sapiens", "RNA-Seq", "too recent"),
    ],
)
def test_a_series_without_counts_says_why(fetch, server, organism, strategy, reason):
    sheet = series_matrix(["GSM1"], organism_ch1=[organism], library_strategy=[strategy])
    server.files = {FOLDER + "GSE1234_series_matrix.txt.gz": sheet}
    error = fetch("GSE1234")
    assert reason in error and "bulkrna prepare" in error


def test_a_wrong_accession_is_named(fetch, server):
    assert "not a GEO series" in fetch("GSM12")
    assert server.asked == []
    assert "no public series GSE1234" in fetch("GSE1234")
    assert series_url("GSE12").endswith("/GSEnnn/GSE12")
