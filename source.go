package polite

import (
	"net/url"
	"strings"
)

const robotsPath = "/robots.txt"

// A source says which robots.txt applies, and as whom it is read.
type source struct {
	scheme, host string
	via          string // the URL's host, where the Host header names another
	agent        string // empty if Options.Agents overrides it
}

func (s source) robotsURL() *url.URL {
	return &url.URL{Scheme: s.scheme, Host: s.host, Path: robotsPath}
}

// name is what a Store calls the file, whichever agent reads it.
func (s source) name() string {
	if s.via != "" {
		return s.scheme + "://" + s.host + "@" + s.via
	}
	return s.scheme + "://" + s.host
}

// key returns s in the form that is equal for all spellings of the agent.
func (s source) key() source {
	s.agent = strings.ToLower(s.agent)
	return s
}

// clone keeps the cache from holding on to a request's whole URL and header.
func (s source) clone() source {
	return source{strings.Clone(s.scheme), strings.Clone(s.host), strings.Clone(s.via), strings.Clone(s.agent)}
}
