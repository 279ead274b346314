# An overlay for every GPU of one or more nodes. Give it after the objective's config:
#   python train.py fit --config configs/mgm.yaml --config configs/ddp.yaml --data.path FILE ...
# data.batch_size is per process.
trainer:
  strategy: ddp
  devices: auto
  sync_batchnorm: true
