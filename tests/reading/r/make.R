# Writes the files beside it: Rscript make.R, with DESeq2 and edgeR installed. These were written by R 4.2.2.
suppressMessages({library(DESeq2); library(edgeR); library(Matrix)})
set.seed(1)
genes <- sprintf("ENSG%011d", 1:40)
names <- c("A-1", "B 2", "Zoë", "D", "E", "F")
means <- exp(seq(1, 8, length.out = 40))
counts <- matrix(as.integer(rnbinom(240, mu = means, size = 1 / (0.05 + 3 / means))), 40, dimnames = list(genes, names))
samples <- data.frame(
  arm = factor(rep(c("ctl", "trt"), 3)), age = c(30L, NA, 50L, 60L, 70L, 80L), bmi = c(21.234, 22, 23, 24, 25, NA),
  donor = c("007", "7", NA, "9", "9", "1"), ill = c(TRUE, NA, FALSE, TRUE, TRUE, TRUE),
  seen = as.Date("2020-01-01") + 0:5, row.names = names
)
write.csv(counts, "counts.csv")
save_as <- function(object, name, ...) saveRDS(object, paste0(name, ".rds"), ...)

save_as(t(counts), "samples_in_rows", compress = "xz")
save_as(Matrix(counts, sparse = TRUE), "sparse", compress = "bzip2")
save_as(data.frame(gene = genes, counts, row.names = NULL, check.names = FALSE), "frame", version = 2)
save_as(data.frame(counts[1:2, ], row.names = c(7157L, 672L)), "entrez")
save_as(unname(counts), "unnamed")
save_as(calcNormFactors(DGEList(counts, samples = samples)), "DGEList")
save_as(list(GSE1_series_matrix.txt.gz = ExpressionSet(counts, AnnotatedDataFrame(samples))), "ExpressionSet")
ranges <- GRanges("chr1", IRanges(1:40 * 100, width = 50, names = genes))
assays <- list(tpm = unname(counts) / 4, counts = unname(counts))
save_as(SummarizedExperiment(assays, rowRanges = ranges, colData = samples), "SummarizedExperiment")
save_as(DESeq(DESeqDataSetFromMatrix(counts, samples, ~arm), quiet = TRUE), "DESeqDataSet", compress = "xz")
fit <- lm(age ~ arm, samples)
save_as(fit, "lm")
bytes <- as.raw(1:3)
stop_now <- compiler::cmpfun(function() stop("this must never run"))
shuffled <- samples[6:1, ]
save(counts, shuffled, fit, bytes, stop_now, file = "workspace.RData")
doubled <- 2L * counts
save(counts, doubled, file = "two.RData")
