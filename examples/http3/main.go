// Http3 fetches pages of the demo site over HTTP/3, with quic-go as the base.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"

	"github.com/quic-go/quic-go/http3"
	"github.com/polite/polite"
	"github.com/polite/polite/examples/internal/demo"
)

func main() {
	site := &demo.Site{Delay: demo.Delay}
	url, base, stop, err := serve(site)
	if err != nil {
		log.Fatal(err)
	}
	defer stop()

	client := polite.Wrap(&http.Client{Transport: base}, polite.Options{UserAgent: demo.UserAgent})
	for _, path := range []string{"/", "/cart", "/about"} {
		switch err := demo.Get(context.Background(), client, url+path); {
		case errors.Is(err, polite.ErrDisallowed):
			fmt.Println("disallowed", path)
		case err != nil:
			fmt.Println("failed    ", err)
		default:
			fmt.Println("fetched   ", path)
		}
	}
	fmt.Printf("\nThe server saw %v.\n", site.Report())
}

// serve puts a site on loopback, and returns a base that trusts it.
func serve(site http.Handler) (url string, base *http3.Transport, stop func(), err error) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return "", nil, nil, err
	}
	lender := httptest.NewTLSServer(nil) // Only its certificate is used.
	lender.Close()
	server := &http3.Server{Handler: site, TLSConfig: &tls.Config{Certificates: lender.TLS.Certificates}}
	go func() { _ = server.Serve(socket) }()
	base = &http3.Transport{TLSClientConfig: lender.Client().Transport.(*http.Transport).TLSClientConfig}
	return "https://" + socket.LocalAddr().String(), base, func() { _ = errors.Join(base.Close(), server.Close(), socket.Close()) }, nil
}
