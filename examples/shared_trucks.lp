\ Three shops hire whole trucks, of 10 pallets or of 4
Minimize
 hire: 100 large + 55 small
Subject To
 room: 10 large + 4 small - 3 in_Ashby - 4 in_Brook - 6 in_Crest >= 0
General
 large small
Binary
 in_Ashby in_Brook in_Crest
End
