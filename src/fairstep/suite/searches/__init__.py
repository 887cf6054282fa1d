"""The keys with which a suite asks for more than one timing of its arms."""
