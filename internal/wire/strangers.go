package wire

import (
	"cmp"
	"net"
	"net/http"
	"runtime"
	"strings"

	"github.com/polite/polite/internal/origin"
)

// strangers tells a page's own hook calls from those of other requests. Hooks
// travel in the context, so they also fire for what the base sends on the side:
// a dialer's DNS over HTTP, a fetch of a token, or httputil.DumpRequestOut.
// The try's lock guards it.
type strangers struct {
	page *http.Request

	isDirect   bool // the page's own address has been dialed, so there is no proxy
	ownDial    bool // the page is waiting for a connection
	otherDials int  // so many strangers are
	dumping    bool // the next head is a dump's
	otherHeads int  // so many strangers are being written
}

// isOwnDial reports whether a connection to hostPort is wanted for the page.
// Behind a proxy all look alike, and count as the page's.
func (s *strangers) isOwnDial(hostPort string) bool {
	if s.names(hostPort, s.page.URL.Host) {
		s.isDirect = true
	} else if s.isDirect {
		s.otherDials++
		return false
	}
	s.ownDial = true
	return true
}

// isOwnConn reports whether a connection is the page's, as far as that can be told.
func (s *strangers) isOwnConn(conn net.Conn) bool {
	switch {
	case isDump(conn):
		s.isDirect, s.ownDial, s.dumping = false, false, true // A dump ignores the proxy.
		return false
	case s.otherDials > 0 && !s.ownDial:
		s.otherDials--
		return false
	}
	s.ownDial = false
	return true
}

// isOwnHost reports whether the head that is being written, with this Host field, is the page's.
func (s *strangers) isOwnHost(host string) bool {
	if !s.dumping && s.names(host, cmp.Or(s.page.Host, s.page.URL.Host)) {
		return true
	}
	s.dumping = false
	s.otherHeads++
	return false
}

// isOwnWrite reports whether the head that has just ended is the page's. If two
// overlap, the later one counts, so that the gap is never short.
func (s *strangers) isOwnWrite() bool {
	if s.otherHeads > 0 {
		s.otherHeads--
		return false
	}
	return true
}

// names reports whether two spellings mean the same host and port.
func (s *strangers) names(a, b string) bool {
	scheme := strings.ToLower(s.page.URL.Scheme)
	return a == b || origin.Host(scheme, a) == origin.Host(scheme, b)
}

// isDump reports whether conn is the buffer that httputil.DumpRequestOut writes to.
func isDump(conn net.Conn) bool {
	return conn != nil && conn.RemoteAddr() == nil && conn.LocalAddr() == nil
}

// isInsideDump is isDump for the time before there is a connection, when only the stack can tell.
func isInsideDump() bool {
	callers := make([]uintptr, 32)
	for frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)]); ; {
		frame, more := frames.Next()
		if frame.Function == "net/http/httputil.DumpRequestOut" {
			return true
		}
		if !more {
			return false
		}
	}
}
