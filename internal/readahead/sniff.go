package readahead

import (
	"bufio"
	"bytes"
	"net/http"
	"strings"

	"github.com/polite/polite/internal/coding"
)

// readLabel reports whether Content-Type names a media type, and whether that is
// HTML. Of several types, any one may be.
func readLabel(h http.Header) (isLabelled, isHTML bool) {
	for label := range strings.SplitSeq(strings.ToLower(strings.Join(h.Values("Content-Type"), ",")), ",") {
		mediaType, _, _ := strings.Cut(label, ";")
		mediaType, _, _ = strings.Cut(strings.TrimSpace(mediaType), " ")
		switch mediaType {
		case "text/html", "application/xhtml+xml":
			return true, true
		case "*/*", "unknown/unknown", "application/unknown": // Browsers take these for no label.
		default:
			isLabelled = isLabelled || strings.Contains(mediaType, "/")
		}
	}
	return isLabelled, false
}

// mayStartHTML judges a body by its first byte after any white space. Sniffing
// waits for many more, which a slow stream may not send before the time is up.
func mayStartHTML(body *bufio.Reader) bool {
	for i := range sniffBytes {
		start, err := body.Peek(i + 1)
		if err != nil {
			return false
		}
		switch start[i] {
		case ' ', '\t', '\r', '\n', '\f':
		case '<', 0xEF, 0xFE, 0xFF, 0x1F: // a tag, a byte order mark, or gzip
			return true
		default:
			return false
		}
	}
	return false
}

// looksLikeHTML adds to net/http's sniffing the starts that matter here: a byte order mark, a meta tag, and XHTML.
func looksLikeHTML(start []byte) bool {
	if bytes.HasPrefix(start, []byte{0xFF, 0xFE}) || bytes.HasPrefix(start, []byte{0xFE, 0xFF}) {
		start = bytes.ReplaceAll(start[2:], []byte{0}, nil)
	}
	start = bytes.ToLower(bytes.TrimLeft(start, "\uFEFF \t\r\n\f"))
	return strings.HasPrefix(http.DetectContentType(start), "text/html") || bytes.HasPrefix(start, []byte("<meta")) ||
		bytes.HasPrefix(start, []byte("<")) && bytes.Contains(start, []byte("<html"))
}

func looksLikeText(start []byte) bool {
	return looksLikeHTML(start) || strings.HasPrefix(http.DetectContentType(start), "text/")
}

// hasUnknownCoding reports whether Content-Encoding names something that we can't
// undo. That may be a real coding, or a server's slip such as "UTF-8".
func hasUnknownCoding(h http.Header) bool {
	for name := range strings.SplitSeq(strings.Join(h.Values("Content-Encoding"), ","), ",") {
		if name = strings.TrimSpace(name); name != "" && !coding.CanDecode(name) {
			return true
		}
	}
	return false
}
