# A small BulkFormer that trains on a CPU in minutes. configs/bulkformer_paper.yaml is the paper's size.
#   python train.py fit --config configs/bulkformer.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.bulkformer.BulkFormerModule
  init_args:
    width: 32
    blocks: 1
    layers: 2
    heads: 4
data:
  class_path: bulkrna.training.data.AnnDataModule
  init_args:
    n_genes: 2000
    batch_size: 4
trainer:
  max_epochs: 20
  gradient_clip_val: 1.0
