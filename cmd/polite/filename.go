package main

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// fileName is a readable start and a hash of the URL, so that two URLs differ
// even where the file system ignores case.
func fileName(u *url.URL) string {
	page := *u
	page.Fragment, page.RawFragment = "", ""
	extension := strings.TrimPrefix(path.Ext(u.Path), ".")
	stem := u.Host + u.Path
	if extension != "" && len(extension) <= 8 && plain(extension) == extension {
		extension = "." + extension
		stem = strings.TrimSuffix(stem, extension)
	} else {
		extension = ""
	}
	stem = strings.Trim(plain(stem), "_-")
	hash := sha256.Sum256([]byte(page.Redacted()))
	return fmt.Sprintf("%.100s-%x%s", stem, hash[:12], extension)
}

// plain leaves only what is harmless in a file name everywhere.
func plain(s string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, s)
}
