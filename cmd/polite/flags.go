package main

import (
	"flag"
	"fmt"
	"io"

	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
)

func newFlags(command string) *flag.FlagSet {
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// parseFlags returns the arguments that are not flags, wherever those stand.
func parseFlags(flags *flag.FlagSet, args []string) (operands []string, err error) {
	wantsVersion := flags.Bool("version", false, "")
	for len(args) > 0 {
		if err := flags.Parse(args); err != nil {
			return nil, fmt.Errorf("%s: %w; see polite --help", flags.Name(), err)
		}
		rest := flags.Args()
		if used := len(args) - len(rest); len(rest) == 0 || used > 0 && args[used-1] == "--" {
			operands = append(operands, rest...)
			break
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	if *wantsVersion {
		return nil, errVersion
	}
	return operands, nil
}

// An agent is the value of --agent: a name, or a whole User-Agent.
type agent struct {
	value string
	isSet bool
}

func defaultAgent() *agent { return &agent{value: "polite/" + version()} }

func agentFlag(flags *flag.FlagSet) *agent {
	a := defaultAgent()
	flags.Func("agent", "", func(value string) error {
		*a = agent{value, true}
		return nil
	})
	return a
}

// names returns the names to obey.
func (a *agent) names(d parse.Dialect) []string {
	if d == parse.Google && a.isSet {
		return []string{a.value} // exactly as given, as Google's matcher takes it
	}
	if d == parse.Google {
		return []string{match.Agent(a.value)}
	}
	return []string{a.value, match.Agent(a.value)}
}
