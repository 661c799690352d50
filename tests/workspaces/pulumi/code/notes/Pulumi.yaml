name: notes
runtime: python
