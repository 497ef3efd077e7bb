"""All that knows EasyBuild's internals: its settings, parsing, our patches, and the API of our easyblocks."""
