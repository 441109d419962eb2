package parse

import (
	"fmt"
	"io"
)

// A Dialect is a way to read and match robots.txt.
type Dialect uint8

const (
	// RFC is the default. It follows RFC 9309 and forgives common slips.
	RFC Dialect = iota
	// Google gives the verdicts of Google's open-source matcher.
	Google
)

const (
	portableSize = 500 << 10 // all that RFC 9309 obliges a crawler to read
	readerLimit  = 2 << 20
	bytesLimit   = 256 << 20 // keeps every offset in a compiled policy within 32 bits
)

// Bytes parses data in the RFC dialect. It doesn't keep or change data, and
// reads at most 256 MiB of it.
func Bytes(data []byte) *File { return RFC.Bytes(data) }

// Reader parses what r holds in the RFC dialect, and fails only if r does.
// It stops at 2 MiB, dropping the cut line with a diagnostic.
func Reader(r io.Reader) (*File, error) { return RFC.Reader(r) }

// Bytes is like the function [Bytes], in the dialect d.
func (d Dialect) Bytes(data []byte) *File { return parse(d, data, bytesLimit) }

// Reader is like the function [Reader], in the dialect d.
func (d Dialect) Reader(r io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(r, readerLimit+1))
	if err != nil {
		return nil, fmt.Errorf("reading robots.txt: %w", err)
	}
	return parse(d, data, readerLimit), nil
}

// String returns "rfc" or "google".
func (d Dialect) String() string {
	if d == Google {
		return "google"
	}
	return "rfc"
}

// MarshalText returns the same name as String.
func (d Dialect) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText accepts the names that String returns.
func (d *Dialect) UnmarshalText(text []byte) error {
	for _, known := range []Dialect{RFC, Google} {
		if string(text) == known.String() {
			*d = known
			return nil
		}
	}
	return fmt.Errorf("unknown dialect %q: use rfc or google", text)
}
