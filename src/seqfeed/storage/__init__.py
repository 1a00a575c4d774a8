"""Finding, opening, downloading and publishing files; compression; the cache folder."""
