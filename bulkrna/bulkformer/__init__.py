"""What BulkFormer needs around its network: the published files, its input and its gene graph."""
