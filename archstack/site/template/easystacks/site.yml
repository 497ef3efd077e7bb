# What this site offers: its own recipes, archstack's or EasyBuild's, by their file names.
easyconfigs:
  - Hello-1.0-GCCcore-12.3.0.eb
