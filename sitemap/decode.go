package sitemap

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const gzipMagic = "\x1f\x8b"

// decode undoes up to the given number of layers of gzip, and the encoding that a byte order mark names.
func decode(r io.Reader, layers int) *input {
	// Every layer is limited, since endless gzip can decode to nothing.
	in := &input{src: &limitedReader{r, maxFileBytes}}
	for ; in.startsWith(gzipMagic); layers-- {
		if layers == 0 {
			return &input{err: errTooManyLayers}
		}
		in = &input{src: &limitedReader{&gunzipper{src: bufio.NewReader(in.rest())}, maxFileBytes}}
	}
	if in.startsWith("\xef\xbb\xbf") {
		in.take(3)
		in.charsetKnown = true
	} else if in.startsWith("\xff\xfe") || in.startsWith("\xfe\xff") {
		in.useCharset(unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM))
	}
	return in
}

// declareCharset obeys an XML declaration, unless the charset is known by now.
func (in *input) declareCharset(label []byte) {
	if in.charsetKnown {
		return
	}
	in.charsetKnown = true
	charset, err := htmlindex.Get(string(label))
	if err != nil || charset == encoding.Replacement || bytes.Contains(bytes.ToLower(label), []byte("ascii")) {
		return // UTF-8 is the best guess
	}
	// A file whose declaration could be read without decoding is not in UTF-16, whatever it says.
	if name, _ := htmlindex.Name(charset); !strings.HasPrefix(name, "utf-") {
		in.useCharset(charset)
	}
}

func (in *input) useCharset(charset encoding.Encoding) {
	*in = input{src: transform.NewReader(in.rest(), charset.NewDecoder()), charsetKnown: true}
}

// A limitedReader fails if there is more to read, where an [io.LimitedReader] would just end.
type limitedReader struct {
	src  io.Reader
	left int
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.src.Read(p[:min(len(p), l.left+1)])
	if n > l.left {
		n, err = l.left, errTooLarge
	} else if err != io.EOF && errors.Is(err, io.EOF) { // only the bare EOF is a proper end
		err = io.ErrUnexpectedEOF
	}
	l.left -= n
	return n, err
}

// A gunzipper reads gzip members that follow each other. Unlike a bare
// [gzip.Reader] it ignores junk after the last, such as a cache's comment.
type gunzipper struct {
	src      *bufio.Reader
	member   gzip.Reader
	inMember bool
}

func (g *gunzipper) Read(p []byte) (int, error) {
	for {
		if !g.inMember {
			if magic, err := g.src.Peek(len(gzipMagic)); err != nil {
				return 0, err
			} else if string(magic) != gzipMagic {
				return 0, io.EOF
			}
			if err := g.member.Reset(g.src); err != nil {
				return 0, err
			}
			g.member.Multistream(false)
			g.inMember = true
		}
		n, err := g.member.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if g.inMember = false; n > 0 {
			return n, nil
		}
	}
}
