package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/polite/polite/internal/coding"
	"github.com/polite/polite/internal/origin"
	"github.com/polite/polite/match"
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

// downloadRobots tries once, since someone is waiting for the answer.
func downloadRobots(ctx context.Context, u *url.URL, d parse.Dialect, a *agent) (r robots, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s is unreachable: %w", u, withoutURL(err))
		}
	}()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return r, err
	}
	req.Header.Set("User-Agent", a.value)
	client := http.Client{Timeout: 30 * time.Second, CheckRedirect: origin.CheckRobotsRedirect}
	resp, err := client.Do(req)
	if err != nil {
		return r, err
	}
	defer resp.Body.Close()

	r.name = u.String()
	switch implied, temporary := match.ForStatus(resp.StatusCode); {
	case temporary:
		return r, fmt.Errorf("status %d", resp.StatusCode)
	case implied != nil:
		r.File, r.missing = d.Bytes(nil), resp.StatusCode
	default:
		body, err := coding.Decode(resp.Body, resp.Header)
		if err != nil {
			return r, err
		}
		if r.File, err = d.Reader(body); err != nil {
			return r, err
		}
		r.Sitemaps = origin.Resolve(u, r.Sitemaps)
	}
	return r, nil
}
