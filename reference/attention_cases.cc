#include "reference/attention_cases.h"

#include "assay/ops/attention.h"
#include "reference/shapes.h"

namespace assay::reference {

// Shapes are BxHxGxLxSxD, and then E if it differs from D. Many kernels take only a depth of 64 or
// 128, no bias, or one layout, so most cases vary one thing.
void AddAttentionCases(CaseList& cases) {
  const Attention causal{.causal = true};
  const Attention decoding{.causal = true, .align_end = true};
  const Attention inside{.heads_inside = true};
  const Attention inside_decoding{.causal = true, .align_end = true, .heads_inside = true};

  for (const int64_t depth : {1, 7, 24, 33, 80, 128, 256}) cases.Add({1, 2, 2, 9, 19, depth});
  for (const int64_t length : {1, 17, 63, 129}) {
    cases.Add({1, 2, 2, length, 64, 64});
    cases.Add({1, 2, 2, 16, length, 64});
  }
  // Every size differs from every other.
  cases.Add({2, 12, 3, 5, 11, 7, 9});
  cases.Add({2, 12, 3, 5, 11, 7, 9}, inside).With("bias").With("lse");
  cases.Add({2, 6, 2, 33, 67, 64}, inside);
  cases.Add({2, 4, 1, 16, 48, 128, 64});
  // The same for kernels that have neither lse nor other layouts or depths.
  cases.Add({2, 6, 3, 16, 48, 64});
  cases.Add({1, 6, 2, 16, 80, 128}, decoding);
  cases.Add({2, 2, 2, 16, 48, 64}, Attention{.scale = 0.3F});
  cases.Add({2, 2, 2, 17, 67, 64}, Attention{.scale = 0.3F}).With("lse");
  cases.Add({0, 2, 2, 16, 32, 64});
  cases.Add({1, 2, 2, 0, 32, 64});
  cases.Add({65537, 1, 1, 1, 2, 2});
  cases.Add({1, 1, 1, 65537, 3, 4});
  cases.Add({1, 2, 2, 64, 128, 64}).Probe();
  cases.Add({2, 4, 2, 19, 37, 24}, decoding).With("lse").Probe();
  cases.Add({1, 2, 1, 1, 4096, 64}).Probe();  // Invites a split along the keys.

  // With more queries than keys, aligning the ends leaves the first queries no key.
  for (const Attention& op : {causal, decoding, inside_decoding}) {
    cases.Add({1, 2, 2, 67, 131, 64}, op).Recipe("one_key");
    cases.Add({1, 2, 1, 131, 67, 64}, op).With("lse");
    cases.Add({1, 2, 2, 128, 128, 64}, op);
  }
  cases.Add({1, 1, 1, 256, 384, 64}, decoding).Recipe("one_key");
  for (const int64_t keys : {259, 1088, 8195}) cases.Add({1, 4, 1, 3, keys, 64}).Recipe("one_key");
  for (const char* recipe : {"sharp", "opposed", "positive", "nan"}) {
    cases.Add({1, 2, 2, 16, 320, 64}).Recipe(recipe);
    cases.Add({1, 2, 2, 9, 37, 24}).Recipe(recipe);
  }
  cases.Add({1, 1, 1, 16, 4096, 64}).Recipe("positive");
  cases.Add({1, 2, 1, 2, 16384, 64}).Since(2);
  cases.Add({1, 32, 8, 1, 1024, 128}).Since(2);  // Llama 3 8B decodes one token.
  cases.Add({1, 2, 1, 4, 16451, 64}, decoding).Recipe("peaked").Since(2);
  cases.Add({1, 2, 2, 16, 64, 64}).Recipe("nan", "k");
  cases.Add({1, 2, 2, 16, 64, 64}).Recipe("nan", "v");
  cases.Add({1, 2, 2, 16, 320, 64}).Recipe("offset", "v");

  for (const char* recipe : {"masked", "rising", "falling", "negative", "dominant"}) {
    cases.Add({1, 2, 2, 8, 320, 64}).With("bias").Recipe(recipe, "bias");
  }
  cases.Add({2, 2, 1, 9, 131, 24}, decoding).With("bias").With("lse").Recipe("masked", "bias");
  for (const Shape& bias : {Shape{2, 1, 1, 67}, {1, 3, 17, 67}, {1, 1, 17, 67}}) {
    cases.Add({2, 3, 3, 17, 67, 64}).Reshape("bias", bias);
  }

  cases.Add({1, 12, 12, 128, 128, 64}).Timed();                                    // BERT-base
  cases.Add({1, 8, 8, 128, 128, 64}, Attention{.scale = 1}).With("bias").Timed();  // T5-small
  cases.Add({1, 32, 8, 128, 128, 64}, inside_decoding).Timed();                    // Llama 3.2 1B
  TimeOnGpus(cases.Add({1, 32, 8, 2048, 2048, 128}, causal));  // Llama 3 8B: prefill
  TimeOnGpus(cases.Add({8, 32, 8, 1, 2048, 128}));             // and decode

  cases.Since(2);
  for (const ExtendedAttention& op :
       {ExtendedAttention{decoding, 63}, {causal, 64}, {{}, 17, 40}, {{}, -1, 0}})
    cases.Add({1, 2, 1, 131, 259, 64}, op).Recipe("one_key");
  cases.Add({1, 4, 1, 1, 1088, 64}, ExtendedAttention{decoding, 127}).With("sinks").With("lse");
  cases.Add({1, 2, 1, 131, 67, 64}, decoding).With("sinks").With("lse");
  cases.Add({1, 2, 2, 16, 320, 64}).With("sinks").Recipe("sharp");
  for (const char* recipe : {"", "sharp"})
    cases.Add({1, 2, 2, 67, 67, 64}, ExtendedAttention{causal, -1, -1, 5}).Recipe(recipe);
  cases.Add({2, 2, 2, 17, 67, 64}, ExtendedAttention{{}, -1, -1, 0, true}).With("lse");
  cases.Add({1, 16, 2, 256, 256, 64}, ExtendedAttention{causal, 127})
      .With("sinks")
      .Timed();  // GPT-OSS
}

void AddScoreOptions(Space& space) {
  space.AddOptions({"", "window_left=15", "window_left=64", "window_left=0", "window_left=100",
                    "window_left=7-window_right=3", "window_right=32"});
  space.AddOptions({"", "softcap=3", "softcap=50"});
  space.AddOptions({"", "base2_lse"});
}

// Keys and values get no NaN, as they must be finite where a mask hides them. A depth of 1 is
// left to the listed cases: its scale is 1, at which the lowest mask times log2(e) overflows.
void AddAttentionSpace(Space& space) {
  space.AddSize("B", {1, 2, 3}).Most(8).Batch();
  space.AddSize("G", {2, 1}).Most(8);
  space.AddSize("H", {1, 4, 2, 8}).Times("G").Most(32);
  space.AddSize("S", {64, 128, 320, 1024}).Most(4096).WhenLong("one_key");
  space.AddSize("L", {64, 1, 4, 16, 128})
      .Most(1024)
      .Like("S")
      .Batch()
      .Prefix("S", "causal-align_end");
  space.AddSize("D", {64, 128, 32, 80}).Least(2).Most(512).Longest(576);
  space.AddSize("E", {32, 64, 128}).Most(256).Longest(512);
  // Decoding, speculative decoding, the two forms of DeepSeek's latent attention, and the heads of
  // other models, which kernels pad.
  space.AddModes({"L=1", "L=2|3|4|8,causal-align_end", "D=192,E=128,causal-align_end|causal|",
                  "G=1,L=1|2,D=576,E=512,causal-align_end|", "D=40|72|96|112|160|256"});
  space.AddShapes({"BxHxGxLxSxDxE"});
  space.AddOptions({"", "causal-align_end", "causal"});
  space.AddOptions({"", "bias", "bias={B}x1x1x{S}", "bias=1x{H}x{L}x{S}", "bias=1x1x{L}x{S}",
                    "bias={B}x1x{L}x{S}"});
  space.AddOptions({"", "lse"});
  space.AddOptions({"", "heads_inside"});
  space.AddOptions({"", "scale=0.3"});
  space.AddOptions({"", "sinks"});
  AddScoreOptions(space);
  space.AddRecipes({"one_key", "peaked", "sharp", "sunken", "flat", "nan", "v=offset", "v=outliers",
                    "bias=masked", "bias=lowest", "bias=rising", "bias=falling", "bias=dominant"});
}

}  // namespace assay::reference
