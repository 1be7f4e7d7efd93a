"""Reading long text: a case as blocks, with folding, search and layout."""
