package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/filestore"
	"github.com/polite/polite/parse"
	"github.com/polite/polite/terms"
)

// crawlFlags are the flags of all commands that crawl.
type crawlFlags struct {
	// relays is set by a command that passes on other programs' requests. Without
	// --agent, each of those keeps its own User-Agent, and obeys the rules for that.
	relays bool

	agent              *agent
	uses               []terms.Use
	stateDir, redisURL string
	minDelay, maxPause time.Duration
}

func (f *crawlFlags) addTo(flags *flag.FlagSet) {
	f.agent = agentFlag(flags)
	usesFlag(flags, &f.uses)
	flags.StringVar(&f.redisURL, "redis", "", "")
	flags.Func("state", "", func(dir string) error {
		if f.stateDir = dir; dir == "" { // as from a shell variable that is not set
			return errors.New("name a folder")
		}
		return nil
	})
	durationFlag(flags, &f.minDelay, "min-delay")
	durationFlag(flags, &f.maxPause, "max-pause")
}

// open returns the options that the parsed flags ask for, and a function that closes their Store.
func (f *crawlFlags) open(ctx context.Context) (opts polite.Options, closeStore func(), err error) {
	opts, closeStore = polite.Options{Uses: f.uses, MinDelay: f.minDelay, MaxPause: f.maxPause}, func() {}
	if f.agent.isSet || !f.relays {
		opts.UserAgent, opts.Agents = f.agent.value, f.agent.names(parse.RFC)
	}
	switch {
	case f.stateDir != "" && f.redisURL != "":
		return polite.Options{}, nil, errors.New("--state and --redis both name a store; give only one")
	case f.stateDir != "":
		if opts.Store, err = filestore.Open(f.stateDir); err != nil {
			return polite.Options{}, nil, fmt.Errorf("--state: %w", err)
		}
	case f.redisURL != "":
		store, client, err := openStore(ctx, f.redisURL)
		if err != nil {
			return polite.Options{}, nil, err
		}
		opts.Store, closeStore = store, func() { _ = client.Close() }
	}
	return opts, closeStore, nil
}

// durationFlag defines a flag that takes a duration, or a bare number of seconds.
func durationFlag(flags *flag.FlagSet, d *time.Duration, name string) {
	flags.Func(name, "", func(value string) (err error) {
		if strings.Trim(value, "+-.0123456789") == "" {
			value += "s"
		}
		if *d, err = time.ParseDuration(value); err != nil {
			return errors.New("write seconds or a duration, such as 1.5, 500ms or 2h")
		}
		return nil
	})
}
