package places

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPlacesGoByRank(t *testing.T) {
	p, wake := New(1), make(chan struct{}, 1)
	holder := p.Ask(Claim{Rank: 1000})
	tickets := make([]*Ticket, 50)
	for _, rank := range rand.New(rand.NewPCG(1, 2)).Perm(len(tickets)) {
		tickets[rank] = p.Ask(Claim{Rank: int64(rank), Wake: wake})
	}
	for rank := 1; rank < len(tickets); rank += 2 {
		tickets[rank].Return() // It leaves the line.
	}
	for rank := 0; rank < len(tickets); rank += 2 {
		holder.Return()
		holder.Return()
		if first := slices.IndexFunc(tickets, (*Ticket).IsHeld); first != rank || len(wake) != 1 || slices.ContainsFunc(tickets[rank+1:], (*Ticket).IsHeld) {
			t.Fatalf("want rank %d alone to be woken and held, and the first that is held is %d", rank, first)
		}
		<-wake
		holder = tickets[rank]
	}
}
