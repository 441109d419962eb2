// Package coding undoes a Content-Encoding that the transport below has left in place.
package coding

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

const maxLayers = 4

// Decode returns the plain body. Names that are no compression, such as a
// character set that a server put there by mistake, are passed over.
func Decode(body io.Reader, header http.Header) (io.Reader, error) {
	names := strings.Split(strings.ToLower(strings.Join(header.Values("Content-Encoding"), ",")), ",")
	if len(names) > maxLayers {
		return nil, errors.New("the body has too many layers of Content-Encoding")
	}
	for _, name := range slices.Backward(names) {
		var err error
		switch name = strings.TrimSpace(name); name {
		case "gzip", "x-gzip":
			body, err = gzip.NewReader(body)
		case "deflate":
			body, err = zlib.NewReader(body)
		case "br", "zstd", "compress", "x-compress":
			err = errors.ErrUnsupported
		}
		if errors.Is(err, io.EOF) {
			return http.NoBody, nil
		} else if err != nil {
			return nil, fmt.Errorf("decoding %s: %w", name, err)
		}
	}
	return body, nil
}
