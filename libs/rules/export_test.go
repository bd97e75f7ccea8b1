package rules

// Parse spares the fuzzer a file for each input.
var Parse = parse
