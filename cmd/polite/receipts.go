package main

import (
	"errors"
	"io"
	"net/http"

	"github.com/polite/polite"
	"github.com/polite/polite/pool"
)

// A receiptCarrier attaches each receipt to its response's body, or to the error of a
// page that is withheld. Those are all that reaches the pool's handler.
type receiptCarrier struct{ next http.RoundTripper }

type bodyWithReceipt struct {
	io.ReadCloser
	receipt *polite.Receipt
}

type errorWithReceipt struct {
	error
	receipt *polite.Receipt
}

func (e errorWithReceipt) Unwrap() error { return e.error }

func (c receiptCarrier) RoundTrip(req *http.Request) (*http.Response, error) {
	var receipt *polite.Receipt
	resp, err := c.next.RoundTrip(req.WithContext(polite.WithReceipts(req.Context(), func(r polite.Receipt) { receipt = &r })))
	if err == nil {
		resp.Body = bodyWithReceipt{resp.Body, receipt}
	} else if receipt != nil {
		err = errorWithReceipt{err, receipt}
	}
	return resp, err
}

// receiptOf returns the receipt of a result's last hop, or nil.
func receiptOf(r pool.Result) *polite.Receipt {
	if r.Response != nil {
		body, _ := r.Response.Body.(bodyWithReceipt)
		return body.receipt
	}
	withheld, _ := errors.AsType[errorWithReceipt](r.Err)
	return withheld.receipt
}
