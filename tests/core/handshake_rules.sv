// The rules of AXI's handshakes (Arm IHI 0022, A3.1 to A3.3), for SymbiYosys.

// Valid stays high and the payload holds until ready. That is asserted of OURS, whose valid is also low in a reset
// and in the clock after one. Of the other side only the first is assumed.
module channel_rules #(parameter WIDTH = 1, OURS = 1) (input clk, rst, valid, ready, input [WIDTH-1:0] payload);
    reg waited = 0, was_reset = 0;
    reg [WIDTH-1:0] earlier;
    always @(posedge clk) {waited, was_reset, earlier} <= {!rst && valid && !ready, rst, payload};
    wire is_bound = waited && !rst;
    always @* begin
        if (OURS) assert (is_bound ? valid && payload == earlier : !(valid && (rst || was_reset)));
        else assume (valid || !is_bound);
    end
endmodule

// Each request that is taken gets one answer: none comes early, at most MOST are owed, and the answer is offered
// within CLOCKS clocks unless the other side is the cause of the wait.
module answer_rules #(parameter MOST = 1, CLOCKS = 1) (input clk, rst, asking, taken, excused, valid, ready);
    reg [$clog2(MOST + 2)-1:0] owed = 0;
    reg [$clog2(CLOCKS + 2)-1:0] waited = 0;
    always @(posedge clk) begin
        owed <= rst ? 0 : owed + taken - (valid && ready);
        waited <= rst || valid || excused || !(asking || owed != 0) ? 0 : waited + 1;
    end
    always @* if (!rst) assert ((!valid || owed != 0) && owed <= MOST && waited <= CLOCKS);
endmodule
