package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/holdstore"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

// storing is an install whose holds outlive a restart.
func storing() (engine.Config, *holdstore.Store) {
	cfg, store := home, &holdstore.Store{}
	cfg.Holds = store
	return cfg, store
}

// incomplete is o with a mistake that hides all its claims but the given ones.
func incomplete(o *claim.Object, claims ...claim.Claim) *claim.Object {
	return &claim.Object{Ref: o.Ref, Created: o.Created, Claims: claims, Problems: []claim.Problem{{Reason: "Invalid", Message: "a typo"}}}
}

func TestAPruneAtTenASecondIsHeldWhole(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 200, "192.0.2.1")
		r := start(t, home, z, all...)
		for _, o := range all {
			r.remove(o)
			sleep(100 * time.Millisecond)
		}
		sleep(time.Hour)
		expectEqual(t, "held", r.held(), 200)
		expectNames(t, z, 200)
	})
}

func TestTheLimitOnSeenDeletionsCanBeChanged(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all, cfg := bind(), services("a", 6, "192.0.2.1"), home
		cfg.HoldDeletionsOver = record.Some(3)
		r := start(t, cfg, z, all...)
		r.remove(all[:4]...)
		sleep(time.Minute)
		expectEqual(t, "held", r.held(), 4)
	})
}

func TestAHoldSurvivesNewNamesAndARestart(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 40, "192.0.2.1")
		cfg, store := storing()
		start(t, cfg, z, all...).stop()
		wanted := append(services("b", 40, "192.0.2.1"), all[12:]...)
		r := start(t, cfg, z, wanted...)
		sleep(time.Minute)
		expectEqual(t, "held", r.held(), 12)
		r.stop()

		store.Fail(errors.New("the API server is slow to come back"))
		r = start(t, cfg, z, wanted...)
		sleep(5 * time.Minute)
		store.Fail(nil)
		sleep(time.Hour)
		expectEqual(t, "held after the restart", r.held(), 12)
		expectNames(t, z, 80)

		r.stop()
		store.Approve() // while signpost is down
		start(t, cfg, z, wanted...)
		sleep(5 * time.Second)
		expectNames(t, z, 68)
		expectEqual(t, "holds left in the store", len(store.Approve()), 0)
	})
}

func TestWithoutTheRightToStoreHoldsRemovalsGoOn(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 60, "192.0.2.1")
		cfg, store := storing()
		store.Fail(fault.NeedsPerson(provider.ReasonAccessDenied, "forbidden"))
		r := start(t, cfg, z, all...)
		r.remove(all[0])
		sleep(2 * time.Minute)
		r.remove(all[1:]...)
		sleep(time.Hour)
		expectNames(t, z, 59)
		expectEqual(t, "held", r.held(), 59)
	})
}

func TestANameClaimedAgainWhileSignpostIsDownLeavesItsHold(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 60, "192.0.2.1")
		cfg, _ := storing()
		r := start(t, cfg, z, all...)
		r.remove(all...)
		sleep(time.Minute)
		r.stop()
		r = start(t, cfg, z, all...)
		sleep(time.Second)
		r.remove(all[0])
		sleep(3 * time.Second)
		expectNames(t, z, 59)
	})
}

func TestAnApprovalDoesNotWaitForANameThatIsUndecided(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all, waiting := bind(), services("a", 60, "192.0.2.1"), services("a", 60, "public-ip")
		cfg, store := storing()
		r := start(t, cfg, z, all...)
		r.remove(all...)
		sleep(time.Minute)
		r.put(waiting...)
		store.Approve()
		sleep(time.Hour)
		r.remove(waiting...)
		sleep(time.Hour)
		expectNames(t, z, 60)
	})
}

// twentyHeld leaves 20 of 100 names held, which the limits alone would let go.
func twentyHeld(t *testing.T, cfg engine.Config, z *memory.Zone) (*harness, []*claim.Object) {
	all := services("a", 100, "192.0.2.1")
	r := start(t, cfg, z, all...)
	r.remove(all...)
	sleep(time.Minute)
	r.put(all[:80]...)
	sleep(time.Hour)
	return r, all[:80]
}

func TestAHoldSurvives(t *testing.T) {
	for name, disturb := range map[string]func(*testing.T, *harness, engine.Config, *holdstore.Store, *memory.Zone, []*claim.Object){
		"a provider that is renamed": func(_ *testing.T, r *harness, _ engine.Config, _ *holdstore.Store, z *memory.Zone, _ []*claim.Object) {
			r.use(engine.ProviderSpec{Name: "renamed"}, z)
			sleep(100 * time.Millisecond)
			r.RemoveProvider("default")
		},
		"a right that is missing for a moment": func(t *testing.T, r *harness, cfg engine.Config, store *holdstore.Store, z *memory.Zone, objects []*claim.Object) {
			r.stop()
			store.Fail(fault.NeedsPerson(provider.ReasonAccessDenied, "forbidden"))
			start(t, cfg, z, objects...)
			sleep(5 * time.Second)
			store.Fail(nil)
		},
		"a run that deletes nothing": func(t *testing.T, r *harness, cfg engine.Config, _ *holdstore.Store, z *memory.Zone, objects []*claim.Object) {
			upsertOnly, onlyText := cfg, cfg
			upsertOnly.Policy, onlyText.Types = plan.UpsertOnly, []record.Type{record.TXT}
			for _, next := range []engine.Config{upsertOnly, onlyText, cfg} {
				r.stop()
				r = start(t, next, z, objects...)
				sleep(time.Minute)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z := bind()
				cfg, store := storing()
				r, objects := twentyHeld(t, cfg, z)
				disturb(t, r, cfg, store, z, objects)
				sleep(time.Hour)
				expectNames(t, z, 100)
			})
		})
	}
}

func TestTheFlagOnAStandbyApprovesNothingWhenItComesToLeadLater(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		cfg, _ := storing()
		cfg.ApproveAtStart = true
		next := standby(t, cfg)
		next.use(engine.ProviderSpec{Name: "default"}, z)
		next.Synced()
		leader, objects := twentyHeld(t, cfg, z)
		next.put(objects...)
		leader.stop()
		background(t, next.Lead)
		sleep(time.Hour)
		expectNames(t, z, 100)
	})
}

func TestAnApprovalCoversNoRecordTypeThatItDidNotShow(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, both := bind(), services("a", 60, "192.0.2.1")
		for _, o := range both {
			o.Claims[0].Target.Data = append(o.Claims[0].Target.Data, record.Datum{Type: record.AAAA, Value: "2001:db8::1"})
		}
		cfg, store := storing()
		start(t, cfg, z, both...).stop()
		r := start(t, cfg, z, services("a", 60, "192.0.2.1")...)
		sleep(time.Minute)
		r.stop()
		expectEqual(t, "the types shown", fmt.Sprint(store.Approve()[0].Types), "[AAAA]")
		start(t, cfg, z)
		sleep(time.Hour)
		expectNames(t, z, 60)
	})
}

func TestASingleRunFailsIfItCannotLearnWhatIsHeld(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		cfg, store := storing()
		start(t, cfg, z, services("a", 1, "192.0.2.1")...).stop()
		damaged := errors.New("damaged")
		store.Fail(damaged)
		cfg.Once = true
		if err := start(t, cfg, z).Settle(t.Context()); !errors.Is(err, damaged) {
			t.Errorf("got %v", err)
		}
		expectNames(t, z, 1)
	})
}

func TestAnEntryThatATypoHidesDuringAnOutageKeepsItsValue(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, o := bind(), service("ns/app", "app.example.com", "TXT one")
		o.Claims = append(o.Claims, service("", "app.example.com", "TXT two").Claims...)
		r := start(t, home, z, o)
		r.setFault(func(memory.Call) error { return errors.New("down") })
		r.put(service("ns/other", "app.example.com", "TXT three"))
		sleep(time.Minute)
		r.put(incomplete(o, o.Claims[0]))
		r.setFault(nil)
		sleep(time.Hour)
		expectValues(t, z, "app.example.com", record.TXT, "one", "three", "two")
	})
}

func TestEditsToClaimsWithoutATargetDoNotPileUp(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		r := start(t, home, z, service("ns/app", "app.example.com", "192.0.2.1"))
		for ttl := range uint32(64) { // What was last known would not fit into memory if each edit doubled it.
			o := service("ns/app", "app.example.com")
			o.Claims[0].Options.TTL = record.Some(ttl)
			o.Claims = append(o.Claims, o.Claims[0])
			r.put(o)
		}
		expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
	})
}

func TestTheRestOfAHoldSurvivesAnEditOfTheProviderAndANewTerm(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all, r := bind(), services("a", 100, "192.0.2.1"), standby(t, home)
		resign := background(t, r.Lead)
		r.use(engine.ProviderSpec{Name: "default"}, z)
		r.Synced()
		r.put(all...)
		r.remove(all...)
		sleep(time.Minute)
		r.put(all[:80]...)
		sleep(time.Hour)
		r.use(engine.ProviderSpec{Name: "default", Private: true}, z)
		sleep(time.Hour)
		resign()
		background(t, r.Lead)
		sleep(time.Hour)
		expectEqual(t, "held", r.held(), 20)
		expectNames(t, z, 100)
		r.locked(func() { expectEqual(t, "notices", len(r.notices), 1) })
	})
}

func TestUnseenRemovalsAreCountedOverAllZones(t *testing.T) {
	for _, c := range []struct{ owned, gone, held int }{{2, 2, 60}, {3, 1, 30}, {4, 1, 0}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				caps := memory.LikeBIND()
				caps.Rate, caps.Burst = 1.5, 1 // so that the zones are read one after another, within the longest burst
				var zones []*memory.Zone
				var all, rest []*claim.Object
				for i := range 30 {
					zones = append(zones, memory.NewZone(record.Name(fmt.Sprintf("example%d.com", i)), caps))
					for k := range c.owned {
						o := service(fmt.Sprintf("a/o%d-%d", i, k), zones[i].Info.Name.Child(fmt.Sprint("n", k)), "192.0.2.1")
						if all = append(all, o); k >= c.gone {
							rest = append(rest, o)
						}
					}
				}
				var r *harness
				for _, objects := range [][]*claim.Object{all, rest} {
					if r != nil {
						r.stop()
					}
					r = start(t, home, nil, objects...)
					r.use(engine.ProviderSpec{Name: "default"}, zones...)
					sleep(10 * time.Minute)
				}
				expectEqual(t, "held", r.held(), c.held)
				expectNames(t, zones[0], c.owned-c.gone+c.held/30)
			})
		})
	}
}

func TestNamesThatTheFirstAllowRulesRefuseAreAlwaysHeld(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		r := start(t, home, z, slices.Concat(services("a", 199, "192.0.2.1"), services("b", 1, "192.0.2.1"))...)
		r.use(engine.ProviderSpec{Name: "default", Allow: []engine.AllowRule{{Namespaces: []string{"a"}, Names: []record.Name{"*"}}}}, z)
		sleep(time.Hour)
		expectEqual(t, "held", r.held(), 1)
		r.approve()
		sleep(time.Second)
		expectNames(t, z, 199)
	})
}

func TestTheLossOfAFamilyIsHeldAndTheFlagApprovesIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all, both, approving := bind(), services("a", 100, "public-ip"), v4("203.0.113.1"), home
		both.V6 = engine.Family{Enabled: true, Addr: netip.MustParseAddr("2001:db8::1")}
		approving.ApproveAtStart = true
		run := func(cfg engine.Config, address engine.Address) int {
			r := start(t, cfg, z, all...)
			defer r.stop()
			sleep(4 * time.Second) // the lookup ends after the first sync
			r.SetAddress(address)
			sleep(time.Hour)
			return r.held()
		}
		run(home, both)
		expectEqual(t, "held", run(home, v4("203.0.113.2")), 100)
		expectValues(t, z, "a0.example.com", record.A, "203.0.113.2")
		expectValues(t, z, "a0.example.com", record.AAAA, "2001:db8::1")
		expectEqual(t, "held with the flag", run(approving, v4("203.0.113.2")), 0)
		expectValues(t, z, "a0.example.com", record.AAAA)
	})
}

func TestAValueThatTwoObjectsWantOutlivesOneWhileTheOtherHasATypo(t *testing.T) {
	for _, restart := range []bool{true, false} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, marked, other := bind(), service("ns/a", "app.example.com", "192.0.2.1"), service("ns/b", "app.example.com", "192.0.2.1")
				r := start(t, home, z, marked, other)
				if restart {
					r.stop()
					r = start(t, home, z, incomplete(other))
					sleep(time.Hour)
					r.stop()
					r = start(t, home, z, marked, incomplete(other))
					r.remove(marked)
				} else {
					r.put(incomplete(other))
					r.remove(marked)
				}
				sleep(time.Hour)
				expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
				r.remove(other)
				sleep(3 * time.Second)
				expectNames(t, z, 0)
			})
		})
	}
}

func TestAnIncompleteObjectAddsAndUpdatesButLosesNothingUntilItIsMended(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		claimOf := func(name record.Name, targets ...string) claim.Claim { return service("", name, targets...).Claims[0] }
		z, o := bind(), service("ns/app", "kept.example.com", "192.0.2.1")
		o.Claims = append(o.Claims, claimOf("app.example.com", "192.0.2.1", "2001:db8::1"), claimOf("app.example.com", "TXT one"), claimOf("app.example.com", "TXT two"))
		r := start(t, home, z, o)
		r.put(incomplete(o, o.Claims...))
		edited := incomplete(o, claimOf("new.example.com", "192.0.2.3"), claimOf("app.example.com", "192.0.2.2"), claimOf("app.example.com", "TXT one"))
		r.put(edited)
		sleep(time.Hour)
		expectValues(t, z, "new.example.com", record.A, "192.0.2.3")
		expectValues(t, z, "kept.example.com", record.A, "192.0.2.1")
		expectValues(t, z, "app.example.com", record.A, "192.0.2.2")
		expectValues(t, z, "app.example.com", record.AAAA, "2001:db8::1")
		expectValues(t, z, "app.example.com", record.TXT, "one", "two")
		expectEqual(t, "who explain names", r.Explain("kept.example.com").Claims[0].Object, o.Ref)

		r.put(&claim.Object{Ref: o.Ref, Created: o.Created, Claims: edited.Claims, Complete: true})
		sleep(3 * time.Second)
		expectNames(t, z, 2)
		expectValues(t, z, "app.example.com", record.AAAA)
		expectValues(t, z, "app.example.com", record.TXT, "one")
	})
}

func TestATypoFromBeforeARestartDelaysNoRemovalOfAnotherObject(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 3, "192.0.2.1")
		start(t, home, z, all...).stop()
		r := start(t, home, z, incomplete(all[0]), all[1])
		r.remove(all[1])
		sleep(3 * time.Second)
		expectNames(t, z, 1)
	})
}

func TestFilesHoldEveryUnseenRemovalAndNeverRemoveAClustersName(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, files, all := bind(), config("home", ""), services("files", 20, "192.0.2.1")
		files.FromFiles = true
		start(t, home, z, service("ns/app", "app.example.com", "192.0.2.1")).stop()
		start(t, files, z, all...).stop()
		r := start(t, files, z, all[1:]...)
		r.remove(all[1])
		sleep(time.Hour)
		expectEqual(t, "held", r.held(), 1)
		r.stop()
		files.ApproveAtStart = true
		start(t, files, z)
		sleep(time.Hour)
		expectNames(t, z, 1)
	})
}

func TestAnAddressThatSomeoneAddedIsRemovedAndQuoted(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z := bind()
		r := start(t, home, z, service("ns/app", "app.example.com", "192.0.2.1"))
		z.Put(record.NewSet("app.example.com", record.A, 60, "192.0.2.1", "198.51.100.7"))
		sleep(time.Minute)
		expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
		expectEqual(t, "what is quoted", fmt.Sprint(r.reports["app"].Outcomes[0].Overwritten), fmt.Sprint([]record.Datum{{Type: record.A, Value: "198.51.100.7"}}))
		r.put(service("ns/app", "app.example.com", "192.0.2.2"))
		expectEqual(t, "values quoted for a change of our own", len(r.reports["app"].Outcomes[0].Overwritten), 0)
	})
}

func TestAStoredAddressFillsAMissingRecordAndOverwritesNone(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, all := bind(), services("a", 2, "public-ip")
		r := start(t, home, z, all[0])
		r.SetAddress(v4("203.0.113.2"))
		sleep(0)
		r.stop()
		r, stored := start(t, home, z, all...), v4("203.0.113.1")
		stored.V4.Unconfirmed, stored.V4.Why = true, "no source answers"
		r.SetAddress(stored)
		sleep(time.Hour)
		expectValues(t, z, "a0.example.com", record.A, "203.0.113.2")
		expectValues(t, z, "a1.example.com", record.A, "203.0.113.1")
		r.expect("a0", claim.ReasonWaitingForTarget, "no source answers")
	})
}

func TestAStandbyReleasesItsOwnZoneOnTheLeadersApproval(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		cfg, store := storing()
		all, served := services("a", 60, "192.0.2.1"), []*memory.Zone{bind(), bind()}
		served[0].Info.Local, served[1].Info.Local = true, true
		leader, other := start(t, cfg, served[0], all...), standby(t, cfg)
		other.use(engine.ProviderSpec{Name: "default"}, served[1])
		other.put(all...)
		other.Synced()
		sleep(time.Second)
		leader.remove(all...)
		sleep(time.Millisecond)
		other.remove(all...)
		sleep(time.Minute)
		expectNames(t, served[1], 60)
		store.Approve()
		sleep(2 * time.Second)
		expectNames(t, served[0], 0)
		expectNames(t, served[1], 0)
	})
}

func TestRefusedNamesOfOneNamespaceDelayAnotherNamespaceOnlyBriefly(t *testing.T) {
	for _, after := range []time.Duration{0, time.Second, 20 * time.Second, 10 * time.Minute} {
		t.Run(after.String(), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				caps := memory.LikeCloudflare()
				caps.Rate, caps.Burst = 3, 10
				z := memory.NewZone("example.com", caps)
				r := start(t, home, nil)
				r.setFault(refuseValue("192.0.2.66", provider.Refused("no")))
				r.put(services("noisy", 600, "192.0.2.66")...)
				if after > 0 {
					r.use(engine.ProviderSpec{Name: "default"}, z)
					sleep(after)
				}
				r.put(service("quiet/app", "app.example.com", "192.0.2.1"))
				if after == 0 {
					r.use(engine.ProviderSpec{Name: "default"}, z)
				}
				sleep(3 * time.Second)
				expectValues(t, z, "app.example.com", record.A, "192.0.2.1")
			})
		})
	}
}

func TestAProviderThatCannotListKeepsItsLastZones(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		parent, r := bind(), standby(t, home)
		background(t, r.Lead)
		down := &memory.Provider{Around: func(context.Context, memory.Call, func(int) error) error { return errors.New("down") }}
		r.SetProvider(engine.ProviderSpec{Name: "child", Provider: down, LastZones: []record.Name{"lab.example.com"}})
		r.use(engine.ProviderSpec{Name: "default"}, parent)
		r.put(service("a/lab", "app.lab.example.com", "192.0.2.1"), service("a/www", "www.example.com", "192.0.2.1"))
		r.Synced()
		sleep(time.Hour)
		expectNames(t, parent, 1)
		r.expect("lab", claim.ReasonProviderError, "down")
	})
}

func TestALeaderThatIsCutOffOnlyMovesAddressesUntilSomeoneElseWrites(t *testing.T) {
	for name, caps := range map[string]provider.Caps{"conditional": memory.LikeBIND(), "unconditional": memory.LikeCloudflare()} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, r := memory.NewZone("example.com", caps), standby(t, home)
				app, fixed, doomed := service("a/app", "app.example.com", "public-ip"), service("a/fixed", "fixed.example.com", "192.0.2.1"), service("a/doomed", "doomed.example.com", "public-ip")
				resign := background(t, r.Lead)
				r.use(engine.ProviderSpec{Name: "default"}, z)
				r.SetAddress(v4("203.0.113.1"))
				r.Synced()
				r.put(app, fixed, doomed)
				resign()

				stopped := make(chan struct{})
				background(t, func(ctx context.Context) {
					r.FollowAddress(ctx)
					close(stopped)
				})
				r.put(service("a/new", "new.example.com", "public-ip"), service("a/fixed", "fixed.example.com", "192.0.2.2"))
				r.remove(doomed)
				r.SetAddress(v4("203.0.113.2"))
				sleep(10 * time.Minute)
				expectValues(t, z, "app.example.com", record.A, "203.0.113.2")
				expectValues(t, z, "fixed.example.com", record.A, "192.0.2.1")
				expectValues(t, z, "doomed.example.com", record.A, "203.0.113.1")
				expectNames(t, z, 3)

				next := start(t, home, z, app, fixed, doomed)
				next.SetAddress(v4("203.0.113.4"))
				sleep(time.Second)
				r.SetAddress(v4("203.0.113.3"))
				<-stopped
				expectValues(t, z, "app.example.com", record.A, "203.0.113.4")
			})
		})
	}
}

func TestASharedValueOutlivesASeenDeletionWhileAnotherKindCannotBeRead(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, first, second := bind(), service("a/first", "www.example.com", "192.0.2.1"), service("a/second", "www.example.com", "192.0.2.1")
		second.Kind = claim.Ingress
		start(t, home, z, first, second).stop()
		r := start(t, home, z, first)
		r.SetReadable(claim.Ingress, false)
		r.remove(first)
		sleep(time.Hour)
		expectNames(t, z, 1)
		r.SetReadable(claim.Ingress, true)
		sleep(time.Minute)
		expectNames(t, z, 0)
	})
}
