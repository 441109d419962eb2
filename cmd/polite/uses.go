package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/polite/polite/terms"
)

var knownUses = []terms.Use{terms.Search, terms.Follow, terms.Archive, terms.AIInput, terms.AITrain}

// usesFlag defines --use, which may be repeated, or hold a list.
func usesFlag(flags *flag.FlagSet, uses *[]terms.Use) {
	flags.Func("use", "", func(value string) error {
		for name := range strings.SplitSeq(value, ",") {
			use := terms.Use(strings.ToLower(strings.TrimSpace(name)))
			if !slices.Contains(knownUses, use) {
				return errors.New("the uses are search, follow, archive, ai-input and ai-train")
			}
			*uses = append(*uses, use)
		}
		return nil
	})
}

// reservation returns the statement for which a Transport with these uses would refuse a page.
func reservation(said terms.Terms, uses []terms.Use) (terms.Statement, bool) {
	for _, use := range uses {
		if statement, forbids := said.Forbids(use); forbids && use != terms.Follow {
			return statement, true
		}
	}
	return terms.Statement{}, false
}

// asRule returns a statement's text, and its line if it stands in robots.txt.
func asRule(s terms.Statement) (rule string, line int) {
	if rule = s.Name; s.Value != "" {
		rule += "=" + s.Value
	}
	_, _ = fmt.Sscanf(s.Source, "robots.txt line %d", &line)
	return rule, line
}
