#!/bin/sh
# Runs in the pod `client`. Until /tools/stop exists, it has scripts add their number to a file of
# its own, and prints the outcome of each. The pause keeps a script running most of the time.
name=$1
number=0
until [ -e /tools/stop ]; do
    number=$((number + 1))
    if mirage exec job --session "$name" "sleep 0.5; echo $number >> /lake/$name"; then
        echo ok
    else
        echo "script $number failed"
    fi
done
