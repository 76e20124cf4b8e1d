# eICU Collaborative Research Database 2.0. Times are minutes since ICU admission.
stays:
  file: patient
  id: patientunitstayid
  admission: patienthealthsystemstayid
  patient: uniquepid
  site: hospitalid
  end: unitdischargeoffset
  order: unitvisitnumber
  age: age
outcomes:
  died:
    hospitaldischargestatus: Expired
    hospitaldischargelocation: Death
  died_in_icu:
    unitdischargestatus: Expired
  status: hospitaldischargestatus
  discharge: hospitaldischargeoffset
  location: hospitaldischargelocation
diagnoses: {file: diagnosis, stay: patientunitstayid, code: icd9code, version: mixed}
events:
  lab:
    file: lab
    stay: patientunitstayid
    minutes: labresultoffset
    recorded: labresultrevisedoffset
    item: labname
    value: [labresult, labresulttext]
    columns: [labname, labresult, labresulttext, labmeasurenamesystem, labmeasurenameinterface]
  medication:
    file: medication
    stay: patientunitstayid
    minutes: drugstartoffset
    recorded: drugorderoffset
    item: [drugname, drughiclseqno]
    value: dosage
    columns: [drugname, drughiclseqno, dosage, routeadmin, frequency, loadingdose, prn,
              drugivadmixture]
    stands_in_for: {drughiclseqno: drugname}  # a drug code, written only when the name is missing
    drop: {drugordercancelled: "Yes"}
  infusiondrug:
    file: infusiondrug
    stay: patientunitstayid
    minutes: infusionoffset
    item: drugname
    value: drugrate
    columns: [drugname, drugrate, infusionrate, drugamount, volumeoffluid, patientweight]
decimal: "."  # a dose such as 5,000 is text
