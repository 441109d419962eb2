// Package sitemap lists the pages that a site names in its sitemaps.
//
// Most callers want [Walk], which finds a site's sitemaps and follows their
// indexes (the files that list other sitemaps). [Read] reads a single file, and
// never uses the network.
//
// The format is that of https://www.sitemaps.org/protocol.html, read as
// forgivingly as real sites require.
package sitemap
