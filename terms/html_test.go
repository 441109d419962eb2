package terms_test

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/polite/polite/terms"
)

const tag, found = "<meta name=robots content=noml>", "noml!ai-train"

func inUTF16(order binary.ByteOrder, s string) string {
	data, _ := binary.Append(nil, order, utf16.Encode([]rune("\uFEFF"+s)))
	return string(data)
}

func TestFromHTML(t *testing.T) {
	long := ` a="` + strings.Repeat("a", 5000) + `"`
	pages := map[string]string{
		"":                                      "",
		`<META Content="NOML" NAME=' Robots '>`: found,
		`<meta name=robots content=noml/>`:      found,
		`<meta name=robots content="no&#109;l" content=none>`:                             found,
		`<meta name=MYBOT content=noml><meta name=other content=none>`:                    found,
		`<meta content=none><meta name=robots><metal name=robots content=none>`:           "",
		`<meta name=robots content="preview:none, other: noml, noimageai">`:               found + " noimageai",
		`<meta name=robots content="MyBot:noml"><meta name=robots content="robots:noml">`: found + " " + found,
		`<meta name=tdm-reservation content=" 1"><meta name=TDM-Policy content=/p/>`:      "tdm-reservation=1!ai-train tdm-policy=/p/",

		"<!--" + tag + "-->":                        "",
		"<a title='" + tag + "'>":                   "",
		"<body><p><noscript>" + tag:                 found,
		"<p" + long + ">" + tag:                     found,
		"<script" + long + ">" + tag:                "",
		inUTF16(binary.LittleEndian, "é"+tag):       found,
		inUTF16(binary.BigEndian, tag) + "\x00":     found,
		strings.Repeat(" ", 2<<20-len(tag)) + tag:   found,
		strings.Repeat(" ", 2<<20-len(tag)+1) + tag: "",
	}
	for _, name := range []string{"script", "style", "title", "iframe", "textarea"} {
		pages["<"+name+">"+tag+"</"+name+">"+tag] = found
		pages["<"+name+long+">"+tag+"</"+name+">"+tag] = found
		pages["<"+name+long+"></"+name+">"+tag] = found
		pages["<"+name+"/>"+tag] = found
	}
	for page, want := range pages {
		if all, err := terms.FromHTML(strings.NewReader(page), "", "MyBot/1.0"); err != nil || summary(all) != want {
			t.Errorf("%.80q: got %q, %v; want %q", page, summary(all), err, want)
		}
	}
}

func TestReadError(t *testing.T) {
	broken := iotest.ErrReader(io.ErrUnexpectedEOF)
	if all, err := terms.FromHTML(io.MultiReader(strings.NewReader(tag), broken)); !errors.Is(err, io.ErrUnexpectedEOF) || summary(all) != found {
		t.Errorf("got %q, %v", summary(all), err)
	}
	if _, err := terms.FromHTML(io.MultiReader(strings.NewReader(strings.Repeat(" ", 2<<20)), broken)); err != nil {
		t.Errorf("it read past 2 MiB: %v", err)
	}
}

// FuzzFromHTML checks that stopping at the last meta tag changes nothing.
func FuzzFromHTML(f *testing.F) {
	f.Add("<script/><title>" + tag + "</title><meta name=robots content='unavailable_after: 2001-01-01'>")
	f.Add(inUTF16(binary.BigEndian, tag))
	f.Fuzz(func(t *testing.T, page string) {
		all, err := terms.FromHTML(strings.NewReader(page))
		wellFormed(t, all)
		if longer, _ := terms.FromHTML(strings.NewReader(page + "<meta")); err != nil || summary(all) != summary(longer) {
			t.Errorf("%q: got %q, %v; read to its end, %q", page, summary(all), err, summary(longer))
		}
	})
}
