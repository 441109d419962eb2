package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestIdleHTTP2ConnectionsAreBounded(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	base := server.Client().Transport.(*http.Transport)
	dialer := &thriftyDialer{closeIdle: base.CloseIdleConnections, most: 5, dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}}
	base.DialContext = dialer.DialContext
	var peak int64
	for i := range 30 {
		resp, err := server.Client().Get(fmt.Sprintf("https://%d.example.com/", i))
		if err != nil || resp.ProtoMajor != 2 {
			t.Fatal(resp, err)
		}
		_ = resp.Body.Close()
		peak = max(peak, dialer.open.Load())
	}
	if peak != dialer.most {
		t.Errorf("%d connections were open", peak)
	}
}

func TestOnlySilenceEndsADownload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		defer server.Close()
		go func() {
			_, _ = http.ReadRequest(bufio.NewReader(server))
			fmt.Fprint(server, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n")
			for range 3 {
				time.Sleep(stallLimit - time.Second)
				fmt.Fprint(server, "x")
			}
		}()
		base := newNetwork(1)
		base.Proxy, base.DialContext = nil, func(context.Context, string, string) (net.Conn, error) { return client, nil }
		resp, err := (&http.Client{Transport: base}).Get("http://a.test/")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if body, err := io.ReadAll(resp.Body); string(body) != "xxx" || !errors.Is(err, errStalled) {
			t.Errorf("got %q, %v", body, err)
		}
	})
}
