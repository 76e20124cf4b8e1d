# The open databases that `ehr-nb fetch` knows: the files that their layouts read, with the SHA-256
# sums that PhysioNet publishes. A mirror may lack the further ones, which `inputs="paper"` does not read.
mimic-iii-demo:
  url: https://physionet.org/files/mimiciii-demo/1.4/
  credit: MIMIC-III Clinical Database Demo, by Johnson, Pollard and Mark (PhysioNet, ODbL 1.0)
  files:
    LICENSE.txt: bcdfcd4f31c790e30fb645dc36414907172405897adff329ad379eed85d12017
    ADMISSIONS.csv: 487e0b87cc81472cc2eb9ee911b3493c39e15d32e8230cec559907060c009b1c
    DIAGNOSES_ICD.csv: 74dc979906bc2172f0cf025271dcd44c7cd52506b297e4b36e63dd40dce923da
    D_ITEMS.csv: b4642d6d278987b5fb96c790bca02058c5f070accfa58c249100bda38a608089
    D_LABITEMS.csv: c573653bd06915e48a5fb5f3db01d75554350ec1a628aa91d01ef36daa4eae7f
    ICUSTAYS.csv: 455cd8fd014bd75d9d26ddf8cb116c77ecccee2fe35fea342801a631d94b387b
    INPUTEVENTS_CV.csv: 471558d62d85f6841032840c753311bed3dc8a554bf1e36003cfeceabee1928c
    INPUTEVENTS_MV.csv: 5d66734bef2d8511009d43dd63a76948ac2490936ec86dfe64b966b37b2f1dab
    LABEVENTS.csv: bca32a7242e739c0cbf1690270db83c10e38a27dbfa915eeb14f5a31a1e898fa
    PATIENTS.csv: f65803a46bcb88127574bfd0b70d78d4123783d05bb411e70d4c9629edd7b703
    PRESCRIPTIONS.csv: 053a015f55044550e4536def11df04432490c4a5ca3e1f380c30ac7e17f33fd3
  further:
    CHARTEVENTS.csv: 734387d583daa9c339f9744ce6e58ed7387b99672898139c910f9aa3e40c31ec
    OUTPUTEVENTS.csv: f8819ce33479da16b72c4e785ada17341e22ec9217d07bd5de94f1d09429f389
    PROCEDUREEVENTS_MV.csv: db0b77de1734fc36e91106edebd0d20c17b29a3cebda238d7a16687146d61b68
mimic-iv-demo:
  url: https://physionet.org/files/mimic-iv-demo/2.2/
  credit: MIMIC-IV Clinical Database Demo, by Johnson et al. (PhysioNet, ODbL 1.0)
  files:
    LICENSE.txt: bcdfcd4f31c790e30fb645dc36414907172405897adff329ad379eed85d12017
    hosp/admissions.csv.gz: 910b9f160ffdf1e08ea673585393f347c773ccc87d66875c627584a903ae8493
    hosp/d_labitems.csv.gz: 72ea5f020469fd24543bd98ab3bd0a4f645a5a4b7802d9d52af20d736f9d76db
    hosp/diagnoses_icd.csv.gz: 958565670c0b3903c0c12825366dc2bae8561d2d55f16feac0c949dd630ed3e4
    hosp/labevents.csv.gz: d51a4cf1ea63245abe7d544b0d50a928e9ee2ec5eb9a5ce85500aed0bd6c6dfc
    hosp/patients.csv.gz: 59dcc6cd8450ddf03ad32cc7d76e41caa4c9633541715987f590c74835cf6fae
    hosp/prescriptions.csv.gz: 33c392ba5b9299b08eca0a61911ba106f0aebdba26ed31b856bb9ffd49fe3654
    icu/d_items.csv.gz: 1690467a822345226a041c1149237c418aa60098c6b699fb4cef64d73588a01f
    icu/icustays.csv.gz: e05e81aa52a3022e522b6832a898101a69b84e64c17bb344d819e458d5bc21b3
    icu/inputevents.csv.gz: 69597dca47e554e16645ca505167e9f39b07c1724e915ba54ccfb40f5fa0078a
  further:
    icu/chartevents.csv.gz: 90f096ad3db847ed1aaec073f8d86053c51fea7b616d3b046410e030f083d560
    icu/outputevents.csv.gz: 3bcf68adaa11070d6c24e13d4bfaaf718606cd33b0df7f28e0de240c357a869e
    icu/procedureevents.csv.gz: 37454f286dc1eee6cef666b4fdf91452eb8bea6bfc3cf98d4ad179ebb4a741fa
eicu-demo:
  url: https://physionet.org/files/eicu-crd-demo/2.0.1/
  credit: eICU Collaborative Research Database Demo, by Johnson, Pollard, Badawi and Raffa (PhysioNet, ODbL 1.0)
  files:
    LICENSE.txt: bcdfcd4f31c790e30fb645dc36414907172405897adff329ad379eed85d12017
    diagnosis.csv.gz: c99770c25fdeaee1eb34e490f982bd17459bc8902f951a2ae23adef65e7b1b52
    infusiondrug.csv.gz: 3b9f024d28682884a820763ac516ae68b247ebf17903fee4f38240c04886d527
    lab.csv.gz: e06852850abeb65211bc22ac43f17121ba41b14656fac862396449af84d8273a
    medication.csv.gz: 480a251570a27932110452f66f248061f712c306663c274f78f90875648cb720
    patient.csv.gz: 15e1eb52169828e3cfff3b67132a087298de4d0365bbb31bb294f6043bffd474
  further:
    intakeOutput.csv.gz: 45db8ee0e64a4e3745284bde5828f740175770c45d00ea0c27daff789d18106e
    nurseCharting.csv.gz: 475000d63d4ef883b2e891d7197997201300bedc13fcf23e67add1abee11dafe
    respiratoryCharting.csv.gz: 21bfe647fea0a229d09ff04c775ec4270d20ae084131a987943da836df534235
    treatment.csv.gz: daefee030fa1ad29593dce880ad86bdfbdbb1e33fcb3e78fa21d71cb01a08628
    vitalAperiodic.csv.gz: c294f46647990cb648b3ebfa589e83f330bdc0c2c922b5e8f23aa0ef99954635
    vitalPeriodic.csv.gz: 04dc093a2e77cd4c52ac7f2a47a8356fbb7456c7f15deb20d5abb1ca4303231d
