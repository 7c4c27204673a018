site_name: multiagentic
use_directory_urls: false  # the site then opens from a folder, with no server
site_dir: out/manual
exclude_docs: "*.py"
hooks: [docs/pages.py]
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
extra_css: [manual.css]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # Keywords that arrive through **options are described too.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            extensions: [dataclasses, "docs/pages.py:PublicFields"]
            inherited_members: true
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_labels: false
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_source: false

nav:
  - Start: index.md
  - Who deserves credit:
      [credit.md, optimization-games.md, valuation.md, wrong-labels.md, explaining.md, teams.md]
  - What to ask or reveal:
      [version-spaces.md, noisy-labels.md, polytopes.md, disclosure.md, fairness.md, fairness-any-model.md,
       labeling.md, labeling-noisy.md]
  - What causes what:
      [causal-models.md, causal-effects.md, discovery.md, lab-designs.md, rewards.md, experiments-to-rewards.md]
  - How to plan with others:
      [planning.md, plans-from-logs.md, payments.md, inverse-rl.md, rewards-from-logs.md, choices.md,
       hierarchy.md, segments.md, black-swans.md, people.md]
  - For every job: [solvers.md, exact.md, program-files.md, input.md, limits.md, commands.md]
  - Evidence: [reproduction.md, papers.md, performance.md]
  - Working on it: [architecture.md]
