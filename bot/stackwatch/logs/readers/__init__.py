"""One reader for each family of tools."""

from stackwatch.logs.readers import (
    asides,
    compilers,
    crashes,
    dynamo,
    formatters,
    go,
    javascript,
    jvm,
    linters,
    node_test,
    other_tests,
    packages,
    pytest,
    runner,
    rust,
    shell,
    tracebacks,
    unittest,
)

# In order: a test runner claims its reports, so that the errors quoted there are not read again.
READERS = (
    runner.READER,
    pytest.READER,
    unittest.READER,
    go.READER,
    rust.READER,
    node_test.READER,
    javascript.READER,
    jvm.READER,
    other_tests.READER,
    asides.READER,
    tracebacks.READER,
    dynamo.READER,
    compilers.READER,
    linters.READER,
    formatters.READER,
    crashes.READER,
    packages.READER,
    shell.READER,
)
