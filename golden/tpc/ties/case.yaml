format: 1
description: Exact helices. By event, identical segments and tracks; a chain of 15 parts; sizes at the limits; rival, orphaned, tiny and useless segments; clusters alone; a part beyond the 1000th cluster.
chain: tpc
input: {file: .}
