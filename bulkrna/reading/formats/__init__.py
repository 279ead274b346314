"""Files that are more than a table: R objects, workbooks, series matrices and array platforms."""
