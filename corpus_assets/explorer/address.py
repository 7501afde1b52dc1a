"""Where the explorer listens. The port is the same from day to day, so that the links in earlier runs still open."""

HOST = "127.0.0.1"
USUAL_PORT = 3030
USUAL_ADDRESS = f"http://{HOST}:{USUAL_PORT}"
ADDRESS_VARIABLE = "CORPUS_EXPLORER"  # `corpus ui` tells the assets the address that it got
