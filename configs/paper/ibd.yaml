# The IBD experiments of Zhou, Agarwal, Gopinath and Kassis (2025), doi:10.1101/2025.08.15.670537.
#   python evaluate.py --config configs/paper/ibd.yaml DATA --out DIR
# Its TabICL is v1.1: add --tabicl-weights hub-v1.1.
# Any flag overrides this file. docs/paper.md explains its keys.
target: diagnosis
authors_data: their 2,490 intestinal biopsies

draw_size: 10000
members: 15
min_subgroup: 300

experiments:
  - name: phase_1
    title: "Phase 1: equal constraints"
    text: Every method reads the 500 most variable genes, and the same draw of training rows.
    max_rows: draw_size
    methods: [tabpfn, variable_random_forest, variable_xgboost, variable_linear, variable_ridge]

  - name: gene_counts
    title: The score against the number of genes
    text: Naive TabPFN on the most variable genes.
    max_rows: draw_size
    gene_counts: [10, 25, 50, 100, 250, 500]
    methods: [tabpfn]

  - name: phase_2
    title: "Phase 2: baselines on all genes against the adaptations"
    text: >-
      The classical methods and TabFlex read every gene and row. Encoders are pretrained inside each fold,
      except BulkFormer, whose published weights come through --encoder.
    methods:
      - { name: tabpfn, max_rows: draw_size, authors: balanced accuracy 0.637 }
      - tabpfn_ensemble
      - tabpfn_vote
      - { name: tabicl, optional: true, authors: balanced accuracy 0.5781 }
      - { name: tabflex, optional: true, authors: balanced accuracy 0.5154 }
      - name: mgm_tabpfn
        params:
          <<: &pretraining { encoder__n_genes: 10000, encoder__max_steps: null, encoder__patience: 15 }
          encoder__options: { network: paper }
      - name: contrastive_tabpfn
        params: { <<: *pretraining, encoder__options: { network: paper } }
      - name: vae_tabpfn
        params: { <<: *pretraining, encoder__options: { network: paper, sampling_seed: 0 } }
      - name: autoencoder_tabpfn
        params: { <<: *pretraining, encoder__options: { network: paper } }
      - { name: bulkformer_tabpfn, optional: true, authors: balanced accuracy 0.5442 }
      - { name: linear, authors: &classical balanced accuracy 0.74 (their best classical method) }
      - ridge
      - { name: random_forest, authors: *classical }
      - { name: xgboost, authors: *classical }
      - { name: mlp, authors: *classical }

  - name: subgroups
    title: Subgrouping by metadata
    text: >-
      The paper tries this on age alone. Every sample is predicted, by the global model if its group is
      small. metadata_only reads no gene.
    methods:
      - { name: tabpfn, max_rows: draw_size }
      - { name: tabpfn_by_tissue, optional: true }
      - { name: tabpfn_by_tissue_sex, optional: true }
      - { name: tabpfn_by_best, optional: true }
      - metadata_only

  - name: columns
    title: Other ways to fill the 500 columns
    text: Random genes are from the paper's introduction, and the rest from its future work.
    max_rows: draw_size
    methods:
      - tabpfn
      - random_tabpfn
      - linked_tabpfn
      - { name: listed_tabpfn, optional: true }
      - { name: gene_sets_tabpfn, optional: true }
