package main

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// save writes body to u's file in dir. That file appears whole or not at all.
func save(dir string, u *url.URL, body io.Reader) (file string, size int64, err error) {
	partial := filepath.Join(dir, "."+rand.Text()+".partial")
	f, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", 0, err
	}
	size, err = io.Copy(f, body)
	if err == nil {
		err = f.Sync()
	}
	file = filepath.Join(dir, fileName(u))
	if closeErr := f.Close(); err == nil && closeErr == nil {
		err = os.Rename(partial, file)
	} else if err == nil {
		err = closeErr
	}
	if err != nil {
		return "", size, errors.Join(err, os.Remove(partial))
	}
	return file, size, nil
}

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
