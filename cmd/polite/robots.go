package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	fetcher "github.com/polite/polite/internal/robots"

	"github.com/polite/polite/internal/origin"
	"github.com/polite/polite/parse"
)

// A robots is a robots.txt from a file or a site.
type robots struct {
	*parse.File
	name    string
	missing int // the status with which its site said that there is none, or 0
}

// loadRobots reads a command's one FILE|URL operand.
func loadRobots(ctx context.Context, c *console, command string, operands []string, a *agent) (robots, error) {
	if len(operands) != 1 {
		return robots{}, fmt.Errorf("%s takes one FILE or URL, and got %d; see polite --help", command, len(operands))
	}
	operand := operands[0]
	if !strings.Contains(operand, "://") {
		r, err := readRobots(c, operand, parse.RFC)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w; if that is a site, start it with https://", err)
		}
		return r, err
	}
	u, err := parseSiteURL(operand)
	if err != nil {
		return robots{}, fmt.Errorf("%s: %w", maskPassword(operand), err)
	}
	return downloadRobots(ctx, robotsURL(u), parse.RFC, a)
}

func readRobots(c *console, path string, d parse.Dialect) (robots, error) {
	in, name := c.stdin, "<stdin>"
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return robots{}, err
		}
		defer f.Close()
		in, name = f, path
	}
	file, err := d.Reader(in)
	return robots{File: file, name: name}, err
}

func robotsURL(page *url.URL) *url.URL {
	return &url.URL{Scheme: page.Scheme, Host: origin.Host(page.Scheme, page.Host), Path: "/robots.txt"}
}

// downloadRobots gets the file as a Transport would, but tries once, since someone is waiting for the answer.
func downloadRobots(ctx context.Context, u *url.URL, d parse.Dialect, a *agent) (robots, error) {
	const timeout, maxBytes = 30 * time.Second, 4 << 20 // The parser reads half of that, and reports the cut.
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	rec, _, err := fetcher.Fetch(ctx, fetcher.Request{
		URL: u, UserAgent: a.value, Base: http.DefaultTransport, Terms: fetcher.Terms{MaxBytes: maxBytes},
		Share: fetcher.NewRoom().NewShare(), Timeout: timeout, Once: true,
	}, fetcher.Record{})
	if f := rec.Failure; f != nil {
		err = cmp.Or(f.Err, fmt.Errorf("status %d", f.Status))
	}
	if err != nil {
		return robots{}, fmt.Errorf("%s is unreachable: %w", u, err)
	}
	r := robots{name: u.String()}
	if rec.Status/100 != 2 {
		r.missing = rec.Status
	}
	if r.File, err = d.Reader(bytes.NewReader(rec.Body)); err == nil {
		r.Sitemaps = origin.Resolve(u, r.Sitemaps)
	}
	return r, err
}
