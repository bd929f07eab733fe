package main

import (
	"reflect"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestScanFindsEachFormOfDeclaration(t *testing.T) {
	root := t.TempDir()
	lab.WriteFile(t, root, "cert/order/order_test.go", `package order; const ReasonOnlyInTests = "OnlyInTests"`)
	lab.WriteFile(t, root, "cert/order/order.go", `package order

// ReasonAlone means that it has
// its own declaration.
const ReasonAlone = "Alone"

// The reasons.
const (
	// reasonTyped says that it has a type.
	reasonTyped claim.Reason = "InGroup"
	reasonable = "no reason"
)

var (
	byZone = []string{"zone"}
	a = prometheus.NewDesc("signpost_a", "Help " + "in parts.", byZone, nil)
	b = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "signpost_b_total", Help: "B."}, []string{"result"})
	c = prometheus.NewDesc(chosenByAHook, "C.", nil, nil)
)
`)
	got, err := scan(root)
	lab.Must(t, err)
	want := &code{
		reasons: []reason{{"Certificates", "Alone", "it has its own declaration."}, {"Certificates", "InGroup", "it has a type."}},
		metrics: []metric{{"Certificates", "signpost_a", "Help in parts.", []string{"zone"}}, {"Certificates", "signpost_b_total", "B.", []string{"result"}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}
