"""Several comparisons of methods, run together under the paper's protocol and the grouped one."""
