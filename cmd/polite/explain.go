package main

import "strings"

// explain returns err's message with the command's flags in place of the library's options.
func explain(err error) string { return flagNames.Replace(err.Error()) }

var flagNames = strings.NewReplacer(
	"Options.MaxPause", "--max-pause",
	", or limit time with Options.Timeout, which leaves out the queue (for colly, also SetRequestTimeout(0))", "",
)
