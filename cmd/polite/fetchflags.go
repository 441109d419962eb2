package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// fetchFlags are the flags of the fetch command.
type fetchFlags struct {
	crawl            crawlFlags
	dir              string // empty if nothing is saved
	asJSON, resume   bool
	workers, retries int
	timeout          time.Duration
	maxBytes         int64
}

// parse reads the flags, fills in the defaults, and returns the operands.
func (f *fetchFlags) parse(args []string) (operands []string, err error) {
	flags := newFlags("fetch")
	f.crawl.addTo(flags)
	flags.StringVar(&f.dir, "output", "", "")
	flags.BoolVar(&f.asJSON, "json", false, "")
	flags.BoolVar(&f.resume, "resume", false, "")
	countFlag(flags, &f.workers, "workers", 1)
	countFlag(flags, &f.retries, "retries", 0)
	durationFlag(flags, &f.timeout, "timeout")
	sizeFlag(flags, &f.maxBytes, "max-bytes")
	if operands, err = parseFlags(flags, args); err != nil {
		return nil, err
	}
	if f.dir == "-" {
		return nil, errors.New("--output takes a folder, since pages can't go to standard output; write ./- for a folder of that name")
	}
	if f.resume && f.dir == "" {
		return nil, errors.New("--resume needs --output, to see which pages are saved")
	}
	f.workers, f.timeout = cmp.Or(f.workers, 256), cmp.Or(f.timeout, 10*time.Minute)
	if f.maxBytes = cmp.Or(f.maxBytes, 1<<30); f.maxBytes < 0 {
		f.maxBytes = math.MaxInt64
	}
	if len(operands) == 0 {
		operands = []string{"-"}
	}
	return operands, nil
}

func countFlag(flags *flag.FlagSet, n *int, name string, least int) {
	const most = 1_000_000
	flags.Func(name, "", func(value string) (err error) {
		if *n, err = strconv.Atoi(value); err != nil || *n < least || *n > most {
			return fmt.Errorf("write a whole number from %d to %d", least, most)
		}
		return nil
	})
}

var sizeUnits = map[string]int64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
	"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
}

// sizeFlag defines a flag that takes a number of bytes, with or without a unit.
func sizeFlag(flags *flag.FlagSet, size *int64, name string) {
	flags.Func(name, "", func(value string) error {
		suffix := strings.TrimLeft(value, "-0123456789")
		n, err := strconv.ParseInt(strings.TrimSuffix(value, suffix), 10, 64)
		unit := sizeUnits[strings.ToLower(strings.TrimSpace(suffix))]
		if err != nil || unit == 0 || n > math.MaxInt64/unit {
			return errors.New("write a whole number of bytes, such as 500000, 20MB or 2GiB")
		}
		*size = max(n, -1) * unit
		return nil
	})
}
