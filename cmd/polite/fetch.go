package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/polite/polite"
)

// stallLimit ends a download that has gone silent. A long one that keeps coming may take its time.
const stallLimit = time.Minute

// A download is a line of fetch's output.
type download struct {
	URL    string `json:"url"`
	Result string `json:"result"` // fetched, disallowed or failed
	Status int    `json:"status,omitempty"`
	Bytes  int64  `json:"bytes"`
	File   string `json:"file,omitempty"`
	Rule   string `json:"rule,omitempty"`
	Line   int    `json:"line,omitempty"`
	Error  string `json:"error,omitempty"`

	RetryAt time.Time `json:"retry_at,omitzero"`
}

const (
	resultFetched    = "fetched"
	resultDisallowed = "disallowed"
	resultFailed     = "failed"
)

// A downloader runs the fetch command.
type downloader struct {
	console   *console
	transport *polite.Transport
	dir       string // empty if nothing is saved
	asJSON    bool
	stop      context.CancelFunc

	mu           sync.Mutex // guards the fields below
	total        int
	results      map[string]int
	firstFailure string
}

func fetch(ctx context.Context, c *console, args []string) (int, error) {
	d, flags := &downloader{console: c, results: map[string]int{}}, newFlags("fetch")
	var crawl crawlFlags
	crawl.addTo(flags)
	flags.StringVar(&d.dir, "output", "", "")
	flags.BoolVar(&d.asJSON, "json", false, "")
	operands, err := parseFlags(flags, args)
	if err != nil {
		return 0, err
	}
	if len(operands) == 0 {
		operands = []string{"-"}
	}

	opts, closeStore, err := crawl.open(ctx)
	if err != nil {
		return 0, err
	}
	defer closeStore()
	if d.dir != "" {
		if err := os.MkdirAll(d.dir, 0o777); err != nil {
			return 0, fmt.Errorf("--output: %w", err)
		}
	}
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.ResponseHeaderTimeout, base.MaxIdleConnsPerHost = stallLimit, workersPerHost
	defer base.CloseIdleConnections()
	d.transport = polite.NewTransport(base, opts)

	signal.Ignore(syscall.SIGPIPE) // dying on a closed pipe would leave partial files
	ctx, d.stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer d.stop()
	context.AfterFunc(ctx, d.stop) // a second Ctrl-C kills
	return d.run(ctx, operands)
}

func (d *downloader) run(ctx context.Context, operands []string) (int, error) {
	lanes := newLanes(func(j job) { d.report(ctx, d.download(ctx, j)) })
	read := make(chan error, 1)
	go func() { read <- d.queue(ctx, lanes, operands) }() // it may block on standard input for good

	stopProgress := d.showProgress()
	var err error
	select {
	case err = <-read:
	case <-ctx.Done():
	}
	lanes.closeAndWait()
	stopProgress()

	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		d.console.note("interrupted: " + d.summary())
		return exitInterrupted, nil
	case d.firstFailure != "":
		d.console.note(d.summary() + "; first " + d.firstFailure)
		return exitFinding, err
	case d.console.isTerminal:
		d.console.note(d.summary())
	}
	return exitOK, err
}

func (d *downloader) queue(ctx context.Context, lanes *lanes, operands []string) error {
	for raw, err := range eachURL(d.console, operands) {
		if ctx.Err() != nil {
			return nil
		}
		if err != nil && !isRowError(err) {
			return err
		}
		d.mu.Lock()
		d.total++
		d.mu.Unlock()
		var u *url.URL
		if err == nil {
			u, err = parseSiteURL(raw)
		}
		if err != nil {
			d.report(ctx, download{URL: maskPassword(raw), Result: resultFailed, Error: err.Error()})
		} else {
			lanes.add(job{raw, u})
		}
	}
	return nil
}

func (d *downloader) download(ctx context.Context, j job) download {
	result := download{URL: maskPassword(j.given), Result: resultFetched}
	err := d.get(ctx, j.url, &result)
	if denied, ok := errors.AsType[*polite.DisallowedError](err); ok {
		result.Result, result.Rule, result.Line = resultDisallowed, denied.Rule.String(), denied.Rule.Line
	} else if err != nil {
		result.Result, result.Error = resultFailed, strings.TrimPrefix(explain(withoutURL(err)), "polite: ")
		if at, ok := polite.RetryAt(err); ok {
			result.RetryAt = at.UTC()
		}
	}
	return result
}

func (d *downloader) get(ctx context.Context, u *url.URL, result *download) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Transport: d.transport}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if result.Status = resp.StatusCode; resp.StatusCode/100 != 2 {
		return fmt.Errorf("status %d", resp.StatusCode)
	}

	stall := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("no data for %v", stallLimit)) })
	defer stall.Stop()
	body := io.TeeReader(resp.Body, watchdog{stall})
	if d.dir == "" {
		result.Bytes, err = io.Copy(io.Discard, body)
	} else {
		result.File, result.Bytes, err = save(d.dir, u, body)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// A watchdog puts its timer off whenever data comes.
type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(stallLimit)
	return len(p), nil
}

func (d *downloader) report(ctx context.Context, result download) {
	if result.Result == resultFailed && ctx.Err() != nil {
		return // interrupted, so it counts as not done
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.results[result.Result]++
	if result.Result == resultFailed && d.firstFailure == "" {
		d.firstFailure = result.URL + ": " + result.Error
	}
	if d.asJSON {
		printJSON(d.console, result)
	} else {
		d.console.println(result.String())
	}
	if d.console.err() != nil {
		d.stop()
	}
}

func (r download) String() string {
	detail := r.Error
	switch {
	case r.Result == resultDisallowed:
		detail = fmt.Sprintf("line %d: %s", r.Line, r.Rule)
	case r.File != "":
		detail = fmt.Sprintf("status %d, %d bytes, in %s", r.Status, r.Bytes, r.File)
	case r.Result == resultFetched:
		detail = fmt.Sprintf("status %d, %d bytes", r.Status, r.Bytes)
	}
	return fmt.Sprintf("%-10s %s (%s)", r.Result, r.URL, detail)
}
