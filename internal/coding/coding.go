// Package coding undoes the compression of a body. It goes by the bytes, since
// servers compress without saying so, twice, or not at all though they say so.
package coding

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxLayers = 4
	headBytes = 1024 // enough to hold deflate's tables and some text
)

// Decode returns the plain body. Belied says that Content-Encoding names a
// compression that the bytes don't have, so that the body is either plain after
// all or unreadable. Names that are no compression, such as a character set, are passed over.
func Decode(body io.Reader, header http.Header) (plain io.Reader, belied bool, err error) {
	labels := 0
	for name := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Content-Encoding"), ",")), ",") {
		switch strings.TrimSpace(name) {
		case "gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress":
			labels++
		}
	}
	for layers := 0; max(labels, layers) <= maxLayers; layers++ {
		in := bufio.NewReaderSize(body, headBytes)
		head, err := in.Peek(headBytes)
		if err != nil && err != io.EOF { //nolint:errorlint // Only the bare value is a clean end.
			return nil, false, err
		}
		if body, err = open(in, head); err != nil {
			return nil, false, err
		} else if body == nil {
			return in, layers < labels && len(head) > 0, nil
		}
	}
	return nil, false, errors.New("the body has too many layers of compression")
}

// CanDecode reports whether Decode knows a coding that is named as in Accept-Encoding.
func CanDecode(name string) bool {
	return slices.Contains([]string{"gzip", "x-gzip", "deflate", "identity"}, strings.ToLower(name))
}

// open returns a reader for the compression that head starts with, or nil if there is none.
func open(in *bufio.Reader, head []byte) (io.Reader, error) {
	switch {
	case isGzip(head):
		z := &gzipReader{in: in}
		return z, z.nextMember()
	case bytes.HasPrefix(head, []byte("\x28\xB5\x2F\xFD")):
		return nil, fmt.Errorf("decoding zstd: %w", errors.ErrUnsupported)
	case isText(head) && utf8.Valid(head):
		return nil, nil
	case len(head) > 2 && head[0]&0x8F == 8 && binary.BigEndian.Uint16(head)%31 == 0 && inflates(head[2:]):
		return zlib.NewReader(in)
	case inflates(head): // Raw deflate has no mark, so it can only be tried.
		return flate.NewReader(in), nil
	}
	return nil, nil
}

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte{0x1F, 0x8B}) }

// isText reports whether head is UTF-16 or has no unusual control characters.
func isText(head []byte) bool {
	isControl := func(b byte) bool { return b < '\t' || b > '\r' && b < ' ' && b != 0x1B }
	return bytes.HasPrefix(head, []byte{0xFF, 0xFE}) || bytes.HasPrefix(head, []byte{0xFE, 0xFF}) || !slices.ContainsFunc(head, isControl)
}

// inflates reports whether head is the start of a deflate stream of text, or of gzip.
func inflates(head []byte) bool {
	out, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(head)), 4*headBytes))
	isCut := errors.Is(err, io.ErrUnexpectedEOF) && len(head) >= headBytes-2 && len(out) > 0
	return (err == nil || isCut) && (isText(out) || isGzip(out))
}

// A gzipReader reads all the members of a gzip stream, and ignores any junk after them.
type gzipReader struct {
	in     *bufio.Reader
	member gzip.Reader
}

func (z *gzipReader) nextMember() error {
	defer z.member.Multistream(false)
	return z.member.Reset(z.in)
}

func (z *gzipReader) Read(p []byte) (int, error) {
	for {
		n, err := z.member.Read(p)
		if err != io.EOF { //nolint:errorlint // Only the bare value is a clean end.
			return n, err
		}
		if n > 0 {
			return n, nil
		}
		if head, err := z.in.Peek(2); !isGzip(head) {
			return 0, cmp.Or(err, io.EOF)
		}
		if err := z.nextMember(); err != nil {
			return 0, err
		}
	}
}
