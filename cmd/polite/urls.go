package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"strings"
	"unicode"

	"github.com/polite/polite/internal/origin"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxURLBytes = 64 << 10

// eachURL yields the operands, with the list on standard input in place of a -.
// An error is a failure to read that.
func eachURL(c *console, operands []string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, operand := range operands {
			if operand == "-" && !readList(c.stdin, yield) || operand != "-" && !yield(operand, nil) {
				return
			}
		}
	}
}

// readList reads a list as editors and shells save it, and reports whether to go on.
func readList(r io.Reader, yield func(string, error) bool) bool {
	in := bufio.NewReader(transform.NewReader(r, encoding.BOMOverride(transform.Nop)))
	var line []byte
	for {
		b, err := in.ReadByte()
		if err == nil && b != '\n' && b != '\r' {
			if len(line) <= maxURLBytes { // one byte over is enough for parseSiteURL to refuse it
				line = append(line, b)
			}
			continue
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return yield("", fmt.Errorf("reading standard input: %w", err))
		}
		if entry := listEntry(string(line)); entry != "" && !yield(entry, nil) {
			return false
		}
		if line = line[:0]; err != nil {
			return true
		}
	}
}

// listEntry drops the space around a URL, and a comment. A # inside a URL is its fragment.
func listEntry(line string) string {
	isSpace := func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
	afterSpace := true
	for i, r := range line {
		if r == '#' && afterSpace {
			line = line[:i]
			break
		}
		afterSpace = isSpace(r)
	}
	if len(line) > maxURLBytes {
		return line // trimming could hide that it was cut
	}
	return strings.TrimFunc(line, isSpace)
}

// parseSiteURL accepts only a URL that can be fetched.
func parseSiteURL(raw string) (*url.URL, error) {
	if len(raw) > maxURLBytes {
		return nil, errors.New("the URL is longer than 64 KiB")
	}
	raw = strings.TrimSpace(raw)
	if !strings.Contains(raw, "://") {
		return nil, errors.New("the URL has no scheme; start it with https:// or http://")
	}
	u, err := origin.Parse(raw)
	switch {
	case err != nil:
		return nil, withoutURL(err)
	case !origin.IsHTTP(u.Scheme):
		return nil, errors.New("the URL's scheme is neither https nor http")
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host")
	}
	return u, nil
}

// withoutURL drops the part of an error that repeats what the line already shows.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// maskPassword returns a URL as it was given, but for its password, even if it doesn't parse.
func maskPassword(raw string) string {
	if len(raw) > maxURLBytes {
		return maskPassword(raw[:200]) + "…"
	}
	if u, err := url.Parse(raw); err == nil && u.Opaque == "" {
		if _, has := u.User.Password(); has {
			return u.Redacted()
		}
		return raw
	}
	at, user := strings.LastIndexByte(raw, '@'), 0
	if i := strings.Index(raw, "://"); i >= 0 {
		user = i + len("://")
	}
	if colon := strings.IndexByte(raw[user:], ':'); colon >= 0 && user+colon < at {
		return raw[:user+colon] + ":xxxxx" + raw[at:]
	}
	return raw
}
