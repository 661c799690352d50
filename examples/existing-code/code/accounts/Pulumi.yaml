name: accounts
description: An account, kept in a file so that the example needs no database.
runtime: python
