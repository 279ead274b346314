# BulkFormer at the paper's size, from scratch, for GPUs: 149M parameters with 20,010 genes.
#   python train.py fit --config configs/bulkformer_paper.yaml --data.path FILE --trainer.default_root_dir DIR
# To fine-tune the authors' weights instead, add --model.start_from FOLDER --model.learning_rate 1e-5.
model:
  class_path: bulkrna.modules.bulkformer.BulkFormerModule
  init_args:
    width: 640
    blocks: 3
    layers: 4
    heads: 8
    identity_width: 1280
    centred: false
    checkpointing: true
    learning_rate: 1.0e-4
    warmup_steps: 500
data:
  class_path: bulkrna.training.data.AnnDataModule
  init_args:
    n_genes: 20010
    batch_size: 4
trainer:
  max_epochs: 30
  gradient_clip_val: 1.0
